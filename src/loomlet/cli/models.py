"""`export` and `info`."""

from pathlib import Path
from typing import Any

from click import Argument, Option, command

from loomlet.messages import log

from . import show
from .options import HARDWARE, JSON, MODEL, PATH


@command(params=[
    MODEL,
    Option(["--to"], required=True, metavar="huggingface|ctranslate2", help="The library that is to run it."),
    Option(["--out"], type=PATH, required=True, help="A new or empty folder."),
    Option(["--task"], metavar="NAME", help="Which head, if the model has several."),
])  # fmt: skip
def export(model: str, to: str, out: Path, task: str | None) -> None:
    """Save a model in another library's format."""
    from loomlet.api.export import export

    log.info("Wrote %s.", export(model, to, out, task=task))


@command(params=[Argument(["model"], required=False, help="Describe this model too."), JSON, *HARDWARE])
def info(model: str | None, json: bool, **hardware: Any) -> None:
    """Say which path, precision and threads are in use, and why."""
    from loomlet.api.info import info

    show.result(info(model, **hardware), show.facts, json)
