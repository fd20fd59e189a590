"""`evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import show
from .options import Beam, Device, Header, Json, Model, Precision, Sheet, Source, Target, Threads


def evaluate(
    model: Model,
    data: Annotated[list[Path], Argument(help="Sources and references: two line-aligned files, or one table.")],
    examples: Annotated[int, Option(min=0, help="Also show this many best and worst translations.")] = 0,
    bleu_tokenize: Annotated[str | None, Option(help="sacreBLEU's tokenizer: 13a, none, intl, char, zh...")] = None,
    beam: Beam = None, source: Source = None, target: Target = None, header: Header = None, sheet: Sheet = None,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Score a model with BLEU and chrF."""
    from loomlet.api.evaluation import evaluate
    from loomlet.api.loading import load

    loaded = load(model, device=device, precision=precision, threads=threads)
    scores = evaluate(loaded, data, beam=beam, examples=examples, bleu_tokenize=bleu_tokenize,
                      source=source, target=target, header=header, sheet=sheet)  # fmt: skip
    show.result(scores, show.scores, json)
