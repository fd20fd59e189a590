"""For each kind of head: what it reads, how it predicts, and the options that apply to it."""

from collections.abc import Callable, Sequence
from copy import replace
from typing import NamedTuple

from loomlet.data.columns import Needs, as_number
from loomlet.errors import LoomletError

from .answer import answer
from .choose import choose
from .classify import classify, label_set
from .fill import fill
from .head import Head, Prediction
from .labels import Labels
from .rank import relevance
from .similarity import similarity
from .tag import tag


class Kind(NamedTuple):
    predict: Callable[..., list[Prediction]]  # of a head, the inputs and the options
    texts: tuple[int, ...]  # how many an input may have, the usual number first
    options: tuple[str, ...] = ()


KINDS = {
    "classify": Kind(classify, (1, 2), ("top",)),
    "similarity": Kind(similarity, (2, 1)),
    "rank": Kind(similarity, (2,)),
    "choose": Kind(choose, tuple(range(3, 100)), ("top",)),
    "tag": Kind(tag, (1,)),
    "answer": Kind(answer, (2,), ("abstain",)),
    "masked_lm": Kind(fill, (1,), ("top",)),
    "next_sentence": Kind(classify, (2,), ("top",)),
}


def needs_for(kind: str) -> Needs:
    """What a task reads from a table, and how a column of its labels is known."""
    tests: dict[str, Callable[[str], bool]] = {
        "similarity": lambda cell: as_number(cell) is not None,
        "rank": lambda cell: relevance(cell) is not None,
    }
    return Needs(
        texts=KINDS[kind].texts,
        is_label=tests.get(kind, Needs().is_label),
        classes=kind == "classify",
        choices=kind == "choose",
        short_first=kind == "answer",
        query_first=kind == "rank",
    )


def needs_of(head: Head) -> Needs:
    """The same with what the head has learnt: its labels, its columns, and how many texts it reads."""
    config, labels = head.config, Labels.of(head.config)
    needs = replace(needs_for(config.kind), remembered=config.columns)
    needs = replace(needs, query_first=True) if config.may_rank else needs
    if known := config.columns:
        texts = needs.texts if needs.choices else (len(known.text),)
        needs = replace(needs, texts=texts, learnt=frozenset([known.text] * known.header))

    def is_label(cell: str) -> bool:
        return all(map(labels.find, label_set(cell) if config.multi_label else [cell]))

    return replace(needs, is_label=is_label) if config.kind == "classify" else needs


def common_needs(heads: Sequence[Head]) -> Needs:
    needs = list(map(needs_of, heads))
    if not (texts := tuple(count for count in needs[0].texts if all(count in each.texts for each in needs))):
        raise LoomletError(
            f"The tasks {' and '.join(head.name for head in heads)} read different inputs. Ask them apart."
        )
    learnt = frozenset(names for each in needs for names in each.learnt)
    return replace(needs[0], texts=texts, learnt=learnt, remembered=None if len(learnt) > 1 else needs[0].remembered)
