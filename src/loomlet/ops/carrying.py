"""Tokens that a search must write once each: the stand-ins of a sentence's values.

Hypotheses that have written different numbers of them are kept side by side, as in dynamic beam allocation (Post and
Vilar 2018). So each is tried at every place, and the model's own probabilities choose among those.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loomlet.arrays import Array, as_numpy
from loomlet.packing import Ids, places_within

from .beams import Beams

type Floats = NDArray[np.floating]
MORE_BEAM = 2


class Demands(NamedTuple):
    tokens: Sequence[int]
    ordered: Sequence[bool]  # these may not pass each other

    def completed(self, written: list[int]) -> list[int]:
        """An output that was cut off, with the tokens that it lacks."""
        return written + [token for token in self.tokens if token not in written]


class Carrying:
    """Each sentence's demands, of which the end is the last. `Beams.met` has a bit for each that a node has met."""

    def __init__(self, demands: Sequence[Demands], end: int, reserved: Sequence[int]) -> None:
        """`reserved` tokens are written only on demand."""
        self.width = max(len(each.tokens) for each in demands)
        self.reserved = np.zeros(max([0, *reserved]) + 2, np.int64)
        self.reserved[list(reserved)] = 1
        self.tokens, self.bits = np.full((len(demands), self.width + 1), end), 1 << np.arange(self.width + 1)
        self.needs = np.tile(self.bits, (len(demands), 1))  # padding needs itself first, and so never comes
        for tokens, needs, each in zip(self.tokens, self.needs, demands, strict=True):
            ordered, count = self.bits[: len(each.tokens)] * each.ordered, len(each.tokens)
            tokens[:count], needs[:count] = each.tokens, (ordered.cumsum() - ordered) * each.ordered
            needs[-1] = 2**count - 1
        self.largest = self.tokens.max()


def offers(carrying: Carrying, beams: Beams, logits: Array, *likeliest: Array) -> tuple[Array, ...]:
    live, bits, (gains, ids) = beams.live, carrying.bits, map(as_numpy, likeliest)
    tokens, needs = carrying.tokens[beams.sentences[live]], carrying.needs[beams.sentences[live]]
    written = (bits * (tokens == beams.tokens[live, None])).sum(1)
    beams.met[live] = beams.met[beams.parents[live]] | written if beams.length else 0
    picked = as_numpy(logits[np.arange(len(ids))[:, None], np.hstack([ids[:, :1], tokens])])
    allowed = (needs & ~beams.met[live, None] | bits & beams.met[live, None]) == 0
    free = ~(ids[:, :, None] == tokens[:, None]).any(2) & (carrying.reserved.take(ids, mode="clip") == 0)
    gains = np.hstack([gains, picked[:, 1:] - picked[:, :1] + gains[:, :1]])
    gains, ids = np.where(np.hstack([free, allowed]), gains, -np.inf), np.hstack([ids, tokens])
    return gains, ids, _priorities(carrying, beams, gains)


def _priorities(carrying: Carrying, beams: Beams, gains: Floats) -> Floats:
    """Of each sentence's offers by score: the best few, and then by turns the best for each count met."""
    costs, columns = -(gains + beams.scores[beams.live, None]).ravel(), np.arange(gains.shape[1])[::-1]
    counts = (np.bitwise_count(beams.met[beams.live, None]) + ((columns > 0) & (columns <= carrying.width))).ravel()
    owners, by_cost = beams.sentences[beams.live].repeat(len(columns)), costs.argsort(kind="stable")

    def ranks(groups: Ids) -> Ids:
        order, found = by_cost[groups[by_cost].argsort(kind="stable")], np.empty_like(groups)
        found[order] = places_within(np.bincount(groups))
        return found

    places = ranks(owners)
    turns = (1 + ranks(owners * (carrying.width + 2) + counts)) * (places >= beams.beam // 2)
    return -(turns * beams.beam * len(columns) + places).astype(np.float32)
