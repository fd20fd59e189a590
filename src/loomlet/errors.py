"""The exceptions that users meet."""


class LoomletError(Exception):
    """A mistake of the user's. The message names the cause, the file and line if any, and the fix."""


class BadInput(LoomletError):
    """One input that a head cannot read. A caller that knows where these `texts` came from can say so."""

    def __init__(self, message: str, texts: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.texts = texts
