"""`evaluate` for each head of a single stack: read the data, predict, and score."""

from copy import replace
from pathlib import Path
from typing import Any

from loomlet.data.columns import Layout
from loomlet.data.documents import Unit, read_documents
from loomlet.errors import LoomletError
from loomlet.messages import log
from loomlet.progress import progress
from loomlet.tasks import Scores
from loomlet.tasks.exam import TASKS, Exam, read_labelled
from loomlet.tasks.head import Head
from loomlet.tasks.kinds import needs_of
from loomlet.tasks.lm_scores import language_model_scores
from loomlet.tasks.masked_scores import masked_scores
from loomlet.tasks.scoring import with_extremes


def evaluate_head(head: Head, paths: list[Path], layout: Layout, examples: int, **options: Any) -> Scores:
    if not paths:
        raise LoomletError("There is no data to score the model on. Give at least one file.")
    if (kind := head.config.kind) not in TASKS:
        return _on_documents(head, paths, layout, examples, **options)
    exam = Exam.of(head, read_labelled(kind, paths, layout, needs_of(head), head.config.multi_label))
    if kind == "answer" and not options and head.config.abstain is None and (unanswerable := exam.gold.count([""])):
        log.warning("Questions with no answer: %s. The model always gives one, unless --abstain is set.", unanswerable)
    if kind == "rank" and not layout.text and len({x.texts[0] for x in exam.examples}) > 0.9 * len(exam.examples):
        raise LoomletError(
            f"Nearly every row of {paths[0]} has a query of its own, so there is little to rank. "
            "Give --text twice, with the query's column first."
        )
    with progress("Scoring") as show:
        return with_extremes(exam.take(head, show, **options), examples)


def _on_documents(head: Head, paths: list[Path], layout: Layout, examples: int, *, documents: Unit | None = None,
                  stride: int | None = None, last_word: bool = False) -> Scores:  # fmt: skip
    texts = read_documents(paths, documents, plain="line" if last_word else "file", layout=layout)
    if head.config.kind == "lm":
        return language_model_scores(head.bundle, texts, stride=stride, last_word=last_word, examples=examples)
    if head.config.kind == "elmo":
        from loomlet.tasks.elmo import BothLosses

        return (losses := BothLosses(head.bundle)).scored(losses.batches_of(texts))
    names = (name for name, other in head.bundle.config.heads.items() if other.kind == "next_sentence")
    masking = head if head.config.kind == "masked_lm" else None
    following = next((replace(head, name=name) for name in names), None) if masking else head
    with progress("Scoring") as show:
        return masked_scores(masking, following, texts, examples, show)
