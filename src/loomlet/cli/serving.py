"""The `serve` command."""

from functools import partial
from importlib.util import find_spec
from typing import Annotated

from typer import Argument, Option

from loomlet.errors import LoomletError

from .options import Device, Precision, Threads


def serve(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Folders, or names on the hub.")],
    host: Annotated[str, Option(help="Any but a loopback address needs a key.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    api_key: Annotated[str | None, Option(envvar="LOOMLET_API_KEY", help="What clients must show.")] = None,
    device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Offer models on a page, and to clients of OpenAI and LibreTranslate."""
    if not all(map(find_spec, ["babel", "fastapi", "python_multipart", "uvicorn"])):
        raise LoomletError("The server needs more packages. In Loomlet's folder, run: pip install '.[server]'")
    from loomlet.api.loading import load
    from loomlet.server.app import serve

    serve(models, partial(load, device=device, precision=precision, threads=threads), host, port, api_key)
