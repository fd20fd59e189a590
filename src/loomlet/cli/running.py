"""The commands that stream a file through a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import Beam, Device, Json, Model, Precision, Threads


def translate(
    model: Model,
    file: Annotated[Path | None, Argument(help="Text, a sentence a line. By default, standard input.")] = None,
    out: Annotated[Path | None, Option(help="Write here: text, or .jsonl, .csv or .tsv.")] = None,
    beam: Beam = None, json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Translate text, one line out for each line in."""
    from loomlet.api.loading import load
    from loomlet.api.translator import WINDOW

    from .streams import arriving_lines, translation_writer

    with translation_writer(out, file, json) as write:
        loaded = load(model, device=device, precision=precision, threads=threads)
        for lines in arriving_lines(file, WINDOW, quiet=out is None):
            write(lines, loaded.translations(lines, beam=beam))
