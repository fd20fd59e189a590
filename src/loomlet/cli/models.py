"""`export` and `info`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loomlet.messages import log

from . import show
from .options import Device, Json, Model, Precision, Threads


def export(
    model: Model,
    to: Annotated[str, Option(metavar="huggingface|ctranslate2", help="The library that is to run it.")],
    out: Annotated[Path, Option(help="A new or empty folder.")],
    task: Annotated[str | None, Option(metavar="NAME", help="Which head, if the model has several.")] = None,
) -> None:
    """Save a model in another library's format."""
    from loomlet.api.export import export

    log.info("Wrote %s.", export(model, to, out, task=task))


def info(
    model: Annotated[str | None, Argument(help="Describe this model too.")] = None,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Say which path, precision and threads are in use, and why."""
    from loomlet.api.info import info

    show.result(info(model, device, precision, threads), show.facts, json)
