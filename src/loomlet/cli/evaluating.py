"""`evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from . import show
from .options import (
    Abstain,
    Beam,
    Choice,
    Device,
    Documents,
    Glossary,
    Header,
    Json,
    Label,
    Model,
    Precision,
    Sheet,
    Source,
    Target,
    Task,
    Text,
    Threads,
)

if TYPE_CHECKING:
    from loomlet.data.documents import Unit


def evaluate(
    model: Model,
    data: Annotated[list[Path], Argument(help="Examples with their references, or documents.")],
    task: Task = None,
    examples: Annotated[int, Option(min=0, help="Also show this many best and worst cases.")] = 0,
    text: Text = None, label: Label = None, choice: Choice = None, source: Source = None, target: Target = None,
    header: Header = None, sheet: Sheet = None, beam: Beam = None, glossary: Glossary = None,
    bleu_tokenize: Annotated[str | None, Option(help="sacreBLEU's tokenizer: 13a, none, intl, char, zh...")] = None,
    documents: Documents = None,
    stride: Annotated[int | None, Option(min=1, help="Tokens between a language model's windows.")] = None,
    last_word: Annotated[bool, Option("--last-word", help="Score guesses of each document's last word.")] = False,
    abstain: Abstain = None,
    json: Json = False, device: Device = None, precision: Precision = None, threads: Threads = None,
) -> None:  # fmt: skip
    """Score a model on its task."""
    from loomlet.api.evaluation import evaluate
    from loomlet.api.loading import load

    loaded, unit = load(model, device=device, precision=precision, threads=threads), cast("Unit | None", documents)
    scores = evaluate(
        loaded, data, task=task, examples=examples, text=text, label=label, source=source, target=target,
        header=header, sheet=sheet, beam=beam, bleu_tokenize=bleu_tokenize, documents=unit, stride=stride,
        last_word=last_word, abstain=abstain, choice=choice, glossary=glossary,
    )  # fmt: skip
    show.result(scores, show.scores, json)
