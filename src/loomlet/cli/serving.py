"""The `serve` command."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

from click import Argument, IntRange, Option, command

from loomlet.errors import LoomletError

from .options import HARDWARE


@command(params=[
    Argument(["models"], nargs=-1, required=True, metavar="MODEL...", help="Folders, or names on the hub."),
    Option(["--host"], default="127.0.0.1", show_default=True, help="Any but a loopback address needs a key."),
    Option(["--port"], type=IntRange(0, 65535), default=8000, show_default=True, help="0 takes any that is free."),
    Option(["--api-key"], envvar="LOOMLET_API_KEY", show_envvar=True, help="What clients must show."),
    *HARDWARE,
])  # fmt: skip
def serve(models: Sequence[str], host: str, port: int, api_key: str | None, **hardware: Any) -> None:
    """Offer models on a page, and to clients of OpenAI and LibreTranslate."""
    if not all(map(find_spec, ["babel", "fastapi", "python_multipart", "uvicorn"])):
        raise LoomletError("The server needs more packages. In Loomlet's folder, run: pip install '.[server]'")
    from loomlet.api.loading import load
    from loomlet.server.app import serve

    serve(list(models), partial(load, **hardware), host, port, api_key)
