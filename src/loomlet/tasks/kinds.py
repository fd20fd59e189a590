"""For each kind of head: what it reads, how it predicts, and the options that apply to it."""

from collections.abc import Callable
from typing import NamedTuple

from loomlet.data.columns import Needs, as_number

from .answer import answer
from .classify import classify, label_set
from .fill import fill
from .head import Head, Prediction
from .labels import Labels
from .similarity import similarity
from .tag import tag


class Kind(NamedTuple):
    predict: Callable[..., list[Prediction]]  # of a head, the inputs and the options
    texts: tuple[int, ...]  # how many an input may have, the usual number first
    options: tuple[str, ...] = ()


KINDS = {
    "classify": Kind(classify, (1, 2), ("top",)),
    "similarity": Kind(similarity, (2, 1)),
    "tag": Kind(tag, (1,)),
    "answer": Kind(answer, (2,), ("abstain",)),
    "masked_lm": Kind(fill, (1,), ("top",)),
    "next_sentence": Kind(classify, (2,), ("top",)),
}


def needs_of(head: Head) -> Needs:
    """What the head reads from a table, and how a column of its labels is known."""
    kind, labels = head.config.kind, Labels(head.config.labels)

    def is_label(cell: str) -> bool:
        if kind == "similarity":
            return as_number(cell) is not None
        written = label_set(cell) if head.config.multi_label else [cell]
        return kind == "classify" and all(map(labels.find, written))

    return Needs(texts=KINDS[kind].texts, is_label=is_label)
