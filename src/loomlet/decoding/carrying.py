"""Tokens that a search must write once each: the stand-ins of a sentence's values.

Hypotheses that have written different numbers of them are kept side by side, as in dynamic beam allocation (Post and
Vilar 2018). So each is tried at every place, and the model's own probabilities choose among those.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loomlet.arrays import Array, as_numpy
from loomlet.ops import Beams
from loomlet.packing import Ids, places_within

Floats = NDArray[np.floating]
MORE_BEAM = 2


class Demands(NamedTuple):
    tokens: Sequence[int]
    ordered: Sequence[bool]  # these may not pass each other

    def completed(self, written: list[int]) -> list[int]:
        """An output that was cut off, with the tokens that it lacks."""
        return written + [token for token in self.tokens if token not in written]


class Carrying:
    """The demands of a batch, and which of them each row has met, a bit for each. The end comes as a last demand."""

    def __init__(self, demands: Sequence[Demands], end: int, reserved: Sequence[int]) -> None:
        """`reserved` tokens are written only on demand."""
        self.width, self.reserved = max(len(each.tokens) for each in demands), np.zeros(max([0, *reserved]) + 2, bool)
        self.reserved[list(reserved)] = True
        self.tokens, self.bits = np.full((len(demands), self.width + 1), end), 1 << np.arange(self.width + 1)
        self.needs = np.tile(self.bits, (len(demands), 1))  # padding needs itself first, and so never comes
        for tokens, needs, each in zip(self.tokens, self.needs, demands, strict=True):
            ordered, count = self.bits[: len(each.tokens)] * each.ordered, len(each.tokens)
            tokens[:count], needs[:count] = each.tokens, (ordered.cumsum() - ordered) * each.ordered
            needs[-1] = 2**count - 1
        self.met = np.zeros((len(demands), 1), np.int64)

    def offers(self, beams: Beams, logits: Array, *likeliest: Array) -> tuple[Array, ...]:
        """Each row's likeliest free tokens, and then its demands: their gains, ids and priorities.

        Those that it may not write gain -∞.
        """
        gains, ids = map(as_numpy, likeliest)
        picked = as_numpy(logits[np.arange(len(ids))[:, None], np.hstack([ids[:, :1], self.tokens])])
        allowed = (self.needs & ~self.met | self.bits & self.met) == 0
        free = ~(ids[:, :, None] == self.tokens[:, None]).any(2) & ~self.reserved.take(ids, mode="clip")
        gains = np.hstack([gains, picked[:, 1:] - picked[:, :1] + gains[:, :1]])
        gains, ids = np.where(np.hstack([free, allowed]), gains, -np.inf), np.hstack([ids, self.tokens])
        return gains, ids, self._priorities(beams, gains)

    def _priorities(self, beams: Beams, gains: Floats) -> Floats:
        """Of each sentence's offers by score: the best few, and then by turns the best for each count met."""
        costs, columns = -(gains + beams.scores[beams.live, None]).ravel(), np.arange(gains.shape[1])[::-1]
        counts = (np.bitwise_count(self.met) + ((columns > 0) & (columns <= self.width))).ravel()
        owners, by_cost = beams.sentences[beams.live].repeat(len(columns)), costs.argsort(kind="stable")

        def ranks(groups: Ids) -> Ids:
            order, found = by_cost[groups[by_cost].argsort(kind="stable")], np.empty_like(groups)
            found[order] = places_within(np.bincount(groups))
            return found

        places = ranks(owners)
        turns = (1 + ranks(owners * (self.width + 2) + counts)) * (places >= beams.beam // 2)
        return -(turns * (places.max() + 1) + places).astype(np.float32)

    def advance(self, parents: Ids, ids: Ids) -> None:
        self.tokens, self.needs = self.tokens[parents], self.needs[parents]
        self.met = self.met[parents] | (self.bits * (self.tokens == ids[:, None])).sum(1, keepdims=True)
