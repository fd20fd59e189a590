"""A label for a text or a pair: classification, and whether one sentence follows another."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from loomlet.data.labelled import Example
from loomlet.data.table_formats import listed
from loomlet.runtime.reading import Reading

from .head import BLANK, DIGITS, Floats, Head, Prediction, Texts, likeliest, softmax
from .labels import Labels
from .lessons import Lesson
from .scoring import Case, Scored, label_scores
from .windows import Tokens

IMBALANCE = 2.5


def classify(head: Head, inputs: Sequence[Texts], *, top: int = 0) -> list[Prediction]:
    labels, logits = head.config.labels, sequence_logits(head, tokenise(head, inputs))
    if head.config.multi_label:
        probabilities = np.exp(-np.logaddexp(0, -logits))
        answers: list = [[labels[index] for index in np.flatnonzero(row > 0)] for row in logits]
        confidences = np.maximum(probabilities, 1 - probabilities).min(axis=1)
    else:
        probabilities = softmax(logits)
        answers, confidences = [labels[index] for index in logits.argmax(axis=1).tolist()], probabilities.max(axis=1)
    return [
        BLANK if sure != sure else Prediction(answer, sure, likeliest(row, top, labels.__getitem__) if top else None)
        for answer, sure, row in zip(answers, confidences.round(DIGITS).tolist(), probabilities, strict=True)
    ]


def tokenise(head: Head, inputs: Sequence[Texts]) -> list[list[Tokens]]:
    """The tokens of each input's texts; none at all for an input that is blank."""
    as_learnt = str.strip if head.config.columns else str  # as the cells of a training table are
    tokens = iter(head.bundle.vocabulary.encode([as_learnt(text) for texts in inputs for text in texts]))
    grouped = [[next(tokens) for _ in texts] for texts in inputs]
    return [ids if any(ids) and any(map(str.strip, texts)) else [] for texts, ids in zip(inputs, grouped, strict=True)]


def sequence_windows(head: Head, inputs: Sequence[list[Tokens]]) -> list[list[Reading]]:
    config, causal = head.config, head.bundle.config.causal

    def windows(texts: list[Tokens]) -> list[Reading]:
        orders = sorted([texts, texts[::-1]]) if config.symmetric and len(texts) == 2 else [texts]
        whole = [reading for order in orders for reading in head.frame.windows(*order)]
        if config.reader != "token":
            return whole
        return [Reading(ids, segments, (len(ids) - 1 if causal else 0,), second) for ids, segments, _, second in whole]

    return [windows(texts) if texts else [] for texts in inputs]


def _any_part_decides(head: Head, texts: list[Tokens]) -> bool:
    """A published model that scores pairs does not say whether it ranks, and most do."""
    config = head.config
    return config.multi_label or config.kind == "rank" or (config.may_rank and len(texts) == 2)


def sequence_logits(head: Head, inputs: Sequence[list[Tokens]]) -> Floats:
    """[inputs, outputs]: the mean over windows; or the maximum, where any part may decide. NaN for a blank input."""
    logits = np.full((len(inputs), head.config.outputs), np.nan)
    for index, outputs in enumerate(head.read(sequence_windows(head, inputs))):
        rows = [each[0] if len(each) == 1 else each.mean(axis=0) for each in outputs]
        if len(rows) == 1:
            logits[index] = rows[0]
        elif rows:
            logits[index] = np.max(rows, axis=0) if _any_part_decides(head, inputs[index]) else np.mean(rows, axis=0)
    return logits


def label_set(cell: str) -> list[str]:
    """Several labels in one cell: a JSON list, or split by commas, semicolons or bars."""
    items = listed(cell)
    return [label.strip() for label in (re.split("[,;|]", cell) if items is None else items) if label.strip()]


def references(head: Head, examples: Sequence[Example]) -> list[list[str]]:
    """Each example's labels, under the model's names."""
    written = [label_set(each.label) if head.config.multi_label else [each.label] for each in examples]
    return Labels.of(head.config).match(written, examples[0].path)


def class_weights(labels: Sequence[Any]) -> dict[Any, float]:
    """A rare class counts for more, until the commonest outweighs it by no more than IMBALANCE. Their mean is 1."""
    counts = Counter(labels)
    weights = {label: np.clip(max(counts.values()) / IMBALANCE / count, 1, 20) for label, count in counts.items()}
    mean = sum(weights[label] * count for label, count in counts.items()) / len(labels)
    return {label: float(weight / mean) for label, weight in weights.items()}


def lessons(head: Head, examples: Sequence[Example], gold: list[list[str]]) -> list[Lesson]:
    weights, places = class_weights([label for (label,) in gold]), {x: i for i, x in enumerate(head.config.labels)}
    windows = sequence_windows(head, tokenise(head, [example.texts for example in examples]))
    return [
        Lesson([text], places[label], weights[label])
        for text, (label,) in zip(windows, gold, strict=True)
        if text and label in places
    ]


def score(head: Head, examples: Sequence[Example], gold: list[list[str]], results: Sequence[Prediction]) -> Scored:
    several = head.config.multi_label
    found = [result.prediction if several else [result.prediction] for result in results]
    cases = [
        Case(example.texts, right if several else right[0], result, float(set(right) == set(labels)))
        for example, right, labels, result in zip(examples, gold, found, results, strict=True)
    ]
    return label_scores(gold, found, several), cases
