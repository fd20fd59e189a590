"""`evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from click import Argument, IntRange, Option, command

from . import show
from .options import ABSTAIN, EXAMPLES, HARDWARE, JSON, MODEL, PATH, SEARCH


@command(params=[
    MODEL,
    Argument(["data"], type=PATH, nargs=-1, required=True, help="Examples with their references, or documents."),
    Option(["--task"], metavar="NAME", help="Which of the model's heads. By default, its first."),
    Option(["--examples"], type=IntRange(0), default=0, help="Also show this many best and worst cases."),
    *EXAMPLES, *SEARCH,
    Option(["--bleu-tokenize"], help="sacreBLEU's tokenizer: 13a, none, intl, char, zh..."),
    Option(["--stride"], type=IntRange(1), help="Tokens between a language model's windows."),
    Option(["--last-word"], is_flag=True, help="Score guesses of each document's last word."),
    ABSTAIN, JSON, *HARDWARE,
])  # fmt: skip
def evaluate(
    model: str, data: Sequence[Path], json: bool, device: str | None, precision: str | None, threads: int | None,
    **options: Any,
) -> None:  # fmt: skip
    """Score a model on its task."""
    from loomlet.api.evaluation import evaluate
    from loomlet.api.loading import load

    loaded = load(model, device=device, precision=precision, threads=threads)
    show.result(evaluate(loaded, data, **options), show.scores, json)
