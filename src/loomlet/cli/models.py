"""`export` and `info`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import show
from .options import Device, Json, Model, Precision, Threads


def export(
    model: Model,
    to: Annotated[str, Option(metavar="ctranslate2", help="The engine that is to run it.")],
    out: Annotated[Path, Option(help="A new or empty folder.")],
) -> None:
    """Save a model in another engine's format."""
    from loomlet.api.export import export

    export(model, to, out)


def info(
    model: Annotated[str | None, Argument(help="Describe this model too.")] = None,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Say which path, precision and threads are in use, and why."""
    from loomlet.api.info import info

    show.result(info(model, device, precision, threads), show.facts, json)
