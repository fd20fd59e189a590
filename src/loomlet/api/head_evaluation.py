"""`evaluate` for each head of a single stack: read the data, predict, and score."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from loomlet.data.columns import Layout
from loomlet.data.conll import read_sentences
from loomlet.data.documents import Unit, read_documents
from loomlet.data.labelled import read_examples
from loomlet.errors import LoomletError
from loomlet.messages import log
from loomlet.progress import progress
from loomlet.tasks import Scores, answer, classify, similarity, tag
from loomlet.tasks.head import Head
from loomlet.tasks.kinds import KINDS, needs_of
from loomlet.tasks.lm_scores import language_model_scores
from loomlet.tasks.pretraining import pretraining_scores
from loomlet.tasks.scoring import Scored, with_extremes

from .inputs import Item, in_windows

Result = TypeVar("Result")
TABLE_TASKS = {"classify": classify, "similarity": similarity, "answer": answer}


def evaluate_head(head: Head, paths: list[Path], layout: Layout, examples: int, **options: Any) -> Scores:
    if not paths:
        raise LoomletError("There is no data to score the model on. Give at least one file.")
    if head.config.kind in TABLE_TASKS:
        return with_extremes(_on_table(head, paths, layout, options), examples)
    if head.config.kind == "tag":
        return with_extremes(_on_sentences(head, paths, layout), examples)
    return _on_documents(head, paths, layout, examples, **options)


def _on_table(head: Head, paths: list[Path], layout: Layout, options: dict[str, Any]) -> Scored:
    kind = head.config.kind
    rows = list(read_examples(paths, layout, replace(needs_of(head), labelled=True)))
    may_be_blank = kind == "answer" or head.config.multi_label
    cases = [row for row in rows if all(row.texts) and (row.label or may_be_blank)]
    if not cases:
        raise LoomletError(f"{paths[0]} has no row with both a text and a label. Check --text and --label.")
    if len(cases) < len(rows):
        log.warning("Skipped rows: %s with no text or no label.", f"{len(rows) - len(cases):,}")
    gold = TABLE_TASKS[kind].references(head, cases)
    if kind == "answer" and not options and (unanswerable := gold.count([""])):
        log.warning("Questions with no answer: %s. The model always gives one, unless --abstain is set.", unanswerable)
    inputs = [case.texts for case in cases]
    results = _through(inputs, iter, lambda window: KINDS[kind].predict(head, window, **options))
    return TABLE_TASKS[kind].score(head, cases, gold, results)


def _on_sentences(head: Head, paths: list[Path], layout: Layout) -> Scored:
    sentences = list(read_sentences(paths, layout))
    gold = tag.references(head, sentences, paths[0])
    results = _through(sentences, lambda sentence: sentence.words, lambda window: tag.tag_sentences(head, window))
    return tag.score(sentences, gold, results)


def _on_documents(head: Head, paths: list[Path], layout: Layout, examples: int, *, documents: Unit | None = None,
                  stride: int | None = None, last_word: bool = False) -> Scores:  # fmt: skip
    texts = read_documents(paths, documents, plain="line" if last_word else "file", layout=layout)
    if head.config.kind == "lm":
        return language_model_scores(head.bundle, texts, stride=stride, last_word=last_word, examples=examples)
    names = (name for name, other in head.bundle.config.heads.items() if other.kind == "next_sentence")
    masking = head if head.config.kind == "masked_lm" else None
    following = next((replace(head, name=name) for name in names), None) if masking else head
    with progress("Scoring") as show:
        return pretraining_scores(masking, following, texts, examples, show)


def _through(
    items: Sequence[Item], texts: Callable[[Item], Iterable[str]], run: Callable[[list[Item]], list[Result]]
) -> list[Result]:
    results: list[Result] = []
    with progress("Scoring") as show:
        for window in in_windows(items, texts):
            results += run(window)
            show(len(results) / len(items), f"{len(results):,} examples")
    return results
