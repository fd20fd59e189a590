"""Ranking a query's candidates. Each pair is scored alone, and training compares the scores within a query."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from loomlet.data.columns import as_number
from loomlet.data.labelled import Example
from loomlet.data.tables import place
from loomlet.errors import LoomletError

from .classify import sequence_windows, tokenise
from .head import Head, Prediction
from .lessons import Lesson
from .scoring import Case, Scored

NEGATIVES = 5  # drawn afresh each time that a query is trained on
WORDS = {"true": True, "yes": True, "false": False, "no": False}


def relevance(cell: str) -> bool | None:
    return {0.0: False, 1.0: True, None: WORDS.get(cell.lower())}.get(as_number(cell))


def references(_: Head | None, examples: Sequence[Example]) -> list[bool]:
    for example in examples:
        if relevance(example.label) is None:
            raise LoomletError(
                f"{place(example.path, example.line)}: the label {example.label[:40]!r} is neither 0 nor 1. "
                "Correct it, or pick another column with --label."
            )
    if not any(gold := [bool(relevance(example.label)) for example in examples]):
        raise LoomletError(f"No candidate in {examples[0].path} has the label 1, so no query has an answer.")
    return gold


def _queries(examples: Sequence[Example]) -> list[list[int]]:
    rows = defaultdict(list)
    for index, example in enumerate(examples):
        rows[example.texts[0]].append(index)
    return list(rows.values())


def lessons(head: Head, examples: Sequence[Example], gold: list[bool]) -> list[Lesson]:
    """One for each right candidate whose query has a wrong one too. It comes first."""
    windows, found = sequence_windows(head, tokenise(head, [example.texts for example in examples])), []
    for rows in _queries(examples):
        wrong = [windows[i] for i in rows if not gold[i] and windows[i]]
        found += [Lesson([windows[i], *wrong], 0) for i in rows if gold[i] and windows[i] and wrong]
    return found


def drawn(lesson: Lesson, rng: np.random.Generator) -> Lesson:
    right, *wrong = lesson.options
    return lesson._replace(options=[right, *(wrong[i] for i in rng.permutation(len(wrong))[:NEGATIVES])])


def score(_: Head, examples: Sequence[Example], gold: list[bool], results: Sequence[Prediction]) -> Scored:
    """Over the queries that have an answer. In a tie the wrong candidate goes first, so the file's order is no help."""
    cases, precisions = [], []
    for rows in (rows for rows in _queries(examples) if any(gold[i] for i in rows)):
        ranked = sorted(rows, key=lambda i: (-(results[i].prediction or 0), gold[i]))
        ranks = [rank for rank, i in enumerate(ranked, 1) if gold[i]]
        precisions.append(np.mean([found / rank for found, rank in enumerate(ranks, 1)]))
        (query, first), right = examples[ranked[0]].texts, examples[ranked[ranks[0] - 1]].texts[1]
        cases.append(Case((query,), right, Prediction(first, None), 1 / ranks[0]))
    return {"map": 100 * float(np.mean(precisions)), "mrr": 100 * float(np.mean([case.merit for case in cases]))}, cases
