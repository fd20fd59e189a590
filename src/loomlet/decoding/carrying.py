"""Tokens that a search must write once each: the stand-ins of a sentence's values.

Hypotheses that have written different numbers of them are kept side by side, as in dynamic beam allocation (Post and
Vilar 2018). So each is tried at every place, and the model's own probabilities choose among those.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from loomlet.packing import Ids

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
        self.width, self.reserved = max(len(each.tokens) for each in demands), reserved
        self.tokens, self.bits = np.full((len(demands), self.width + 1), end), 1 << np.arange(self.width + 1)
        self.needs = np.tile(self.bits, (len(demands), 1))  # padding needs itself first, and so never comes
        for tokens, needs, each in zip(self.tokens, self.needs, demands, strict=True):
            ordered, count = self.bits[: len(each.tokens)] * each.ordered, len(each.tokens)
            tokens[:count], needs[:count] = each.tokens, (ordered.cumsum() - ordered) * each.ordered
            needs[-1] = 2**count - 1
        self.met = np.zeros((len(demands), 1), np.int64)

    def offers(self, logits: Tensor, gains: Floats, ids: Ids) -> tuple[Floats, Ids]:
        """Each row's likeliest free tokens, and then its demands. Those that it may not write gain -∞."""
        places = torch.from_numpy(np.hstack([ids[:, :1], self.tokens])).to(logits.device)
        picked = logits.gather(1, places).cpu().numpy()
        allowed = (self.needs & ~self.met | self.bits & self.met) == 0
        free = ~(ids[:, :, None] == self.tokens[:, None]).any(2) & ~np.isin(ids, self.reserved)
        gains = np.hstack([gains, picked[:, 1:] - picked[:, :1] + gains[:, :1]])
        return np.where(np.hstack([free, allowed]), gains, -np.inf), np.hstack([ids, self.tokens])

    def ranked(self, totals: Floats, order: Ids, rows: Ids, beam: int) -> Ids:
        """From each sentence's offers by score: the best few, and then by turns the best for each count met."""
        columns = np.arange(totals.shape[1] // rows.shape[1])[::-1]
        counts = np.bitwise_count(self.met)[rows] + ((columns > 0) & (columns <= self.width))
        counts = np.take_along_axis(counts.reshape(totals.shape), order, 1)[:, :, None] == np.arange(self.width + 1)
        turns = (counts.cumsum(1) * counts).sum(2)
        turns[:, : beam // 2] = 0
        turns[np.take_along_axis(totals, order, 1) == -np.inf] = totals.size
        return np.take_along_axis(order, turns.argsort(1, kind="stable"), 1)

    def advance(self, parents: Ids, ids: Ids) -> None:
        self.tokens, self.needs = self.tokens[parents], self.needs[parents]
        self.met = self.met[parents] | (self.bits * (self.tokens == ids[:, None])).sum(1, keepdims=True)
