"""Scores that several tasks share, and their best and worst cases."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import Scores
from .head import Prediction, Texts


class Case(NamedTuple):
    texts: Texts
    reference: Any
    result: Prediction
    merit: float  # higher is better, and 1 is right


Scored = tuple[Scores, list[Case]]


def with_extremes(scored: Scored, count: int) -> Scores:
    """The scores, with `count` best and worst cases. Among equals, the most confident come first in both."""
    scores, cases = scored

    def first(sign: int) -> list[Scores]:
        ranked = sorted(cases, key=lambda case: (sign * case.merit, -(case.result.confidence or 0)))
        return [
            {
                "input": texts[0] if len(texts) == 1 else list(texts),
                "reference": reference,
                "output": result.prediction,
                "confidence": result.confidence,
            }
            for texts, reference, result, _ in ranked[:count]
        ]

    return scores | {"examples": len(cases)} | ({"best": first(-1), "worst": first(1)} if count > 0 else {})


def label_scores(gold: Sequence[list[str]], found: Sequence[list[str]], several: bool) -> Scores:
    """With `several` labels a case, accuracy asks for the whole set, and Matthews is over all yes-or-no choices."""
    from sklearn import metrics
    from sklearn.preprocessing import MultiLabelBinarizer

    found = [[label for label in labels or [] if label is not None] for labels in found]
    binarizer = MultiLabelBinarizer().fit([*gold, *found] if any(gold) or any(found) else [[""]])
    right, given = binarizer.transform(gold), binarizer.transform(found)
    with warnings.catch_warnings(action="ignore"):  # of classes with no case, which score 0
        columns = [
            metrics.precision_recall_fscore_support(a, b, labels=[1]) for a, b in zip(right.T, given.T, strict=True)
        ]
        flat = (right.ravel(), given.ravel()) if several else (right.argmax(axis=1), given.argmax(axis=1))
        matthews = metrics.matthews_corrcoef(*flat)
    per_class = {
        name: {"precision": 100 * p.item(), "recall": 100 * r.item(), "f1": 100 * f1.item(), "examples": int(n.item())}
        for name, (p, r, f1, n) in zip(binarizer.classes_, columns, strict=True)
    }
    return {
        "accuracy": 100 * float((right == given).all(axis=1).mean()),
        "macro_f1": sum(scores["f1"] for scores in per_class.values()) / len(per_class),
        "matthews": 100 * float(matthews),
        "per_class": per_class,
    } | ({} if several else {"baseline": _majority(per_class)})


def _majority(per_class: Scores) -> Scores:
    """What always giving the commonest label would score."""
    counts = {label: scores["examples"] for label, scores in per_class.items() if scores["examples"]}
    label, total = max(counts, key=counts.__getitem__), sum(counts.values())
    f1 = overlap_scores(counts[label], total, counts[label])["f1"]
    return {"label": label, "accuracy": 100 * counts[label] / total, "macro_f1": f1 / len(counts)}


def overlap_scores(shared: int, found: int, gold: int) -> Scores:
    """Of two sets, from their sizes and that of their intersection."""
    return {
        "f1": 200 * shared / max(found + gold, 1),
        "precision": 100 * shared / max(found, 1),
        "recall": 100 * shared / max(gold, 1),
    }
