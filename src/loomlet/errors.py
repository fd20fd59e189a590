"""The one exception that users meet."""


class LoomletError(Exception):
    """A mistake of the user's. The message names the cause, the file and line if any, and the fix."""
