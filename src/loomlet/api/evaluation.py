"""`evaluate`."""

from pathlib import Path

from loomlet.data.documents import Unit
from loomlet.errors import LoomletError
from loomlet.tasks import Scores

from .head_evaluation import evaluate_head
from .inputs import Column, Columns, Data, applicable, as_files, layout_of
from .loading import load
from .model import Model
from .predictor import Predictor
from .translator import Terms, Translator

TABLE = "text", "header", "sheet"
OPTIONS = {  # that apply to each kind of task
    "translate": ("beam", "glossary", "bleu_tokenize", "source", "target", "header", "sheet"),
    "lm": (*TABLE, "documents", "stride", "last_word"),
    "masked_lm": (*TABLE, "documents"),
    "next_sentence": (*TABLE, "documents"),
    "elmo": (*TABLE, "documents"),
    "classify": (*TABLE, "label"),
    "similarity": (*TABLE, "label"),
    "rank": (*TABLE, "label"),
    "choose": (*TABLE, "label", "choice"),
    "answer": (*TABLE, "label", "abstain"),
    "tag": ("text", "label"),
}


def evaluate(
    model: Model | str | Path,
    data: Data,
    *,
    task: str | None = None,
    examples: int = 0,
    text: Columns = None,
    label: Column | None = None,
    choice: Columns = None,
    source: Column | None = None,
    target: Column | None = None,
    header: bool | None = None,
    sheet: Column | None = None,
    beam: int | None = None,
    glossary: Terms = None,
    bleu_tokenize: str | None = None,
    documents: Unit | None = None,
    stride: int | None = None,
    last_word: bool = False,
    abstain: float | None = None,
) -> Scores:
    """Score a model against references. With `examples`, that many `best` and `worst` cases come too."""
    model = model if isinstance(model, Model) else load(model)
    head = model.head(task) if isinstance(model, Predictor) else None
    kind = head.config.kind if head else "translate"
    if not head and task not in (None, kind):
        raise LoomletError(f"The model has no task {task!r}: it is a translator. Leave --task out.")
    given = applicable(
        kind, OPTIONS[kind], text=text, label=label, choice=choice,
        source=source, target=target, header=header, sheet=sheet,
        beam=beam, bleu_tokenize=bleu_tokenize, documents=documents, stride=stride, last_word=last_word or None,
        abstain=abstain, glossary=glossary,
    )  # fmt: skip
    with as_files(data) as paths:
        if isinstance(model, Translator):
            from .translation_evaluation import evaluate_translator  # sacreBLEU is slow to import

            return evaluate_translator(model, paths, examples, **given)
        assert head and isinstance(model, Predictor)
        options = {name: value for name, value in given.items() if name not in (*TABLE, "label", "choice")}
        with model.engine.running():
            return evaluate_head(
                head, paths, layout_of(text, label, header, sheet, choice), max(examples, 0), **options
            )
