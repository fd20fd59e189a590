"""Tokens that a search must write once each: the stand-ins of marks, with tags nested as they were.

Hypotheses that have written different numbers of them are kept side by side, as in dynamic beam allocation (Post and
Vilar 2018). So each is tried at every place, and the model's own probabilities choose among those.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from loomlet.data.segments import Segment
from loomlet.packing import Ids

Floats = NDArray[np.floating]
MORE_BEAM = 2


class Rule(NamedTuple):
    """When a mark may be written. A set of marks is a number, with a bit for each."""

    after: int  # these have been written
    inside: int  # and this is the innermost open tag, or -1
    closed_by: int  # of an opening tag, the set of its partner


class Demands(NamedTuple):
    tokens: Sequence[int]
    rules: tuple[Rule, ...]

    @classmethod
    def of(cls, segment: Segment, tokens: Sequence[int]) -> "Demands":
        marks, rules, opened, last_ordered, last_wall = segment.marks, [], [-1], 0, 0
        index = {mark.start: i for i, mark in enumerate(marks)}
        for i, mark in enumerate(marks):
            other = index.get(mark.partner[0], i)
            if other < i:
                rules.append(Rule((1 << i) - (1 << other), opened.pop(), 0))
            elif other == i and mark.kind in ("open", "close"):  # its partner is in another segment
                rules.append(Rule((1 << i) - 1, -1, 0))
                last_wall = 1 << i
            else:  # a pair around an ordered mark keeps its place too
                after = last_ordered * any(each.kind == "ordered" for each in marks[i : other + 1])
                rules.append(Rule(after | last_wall, opened[-1], (1 << other) * (other > i)))
                opened += [i] * (other > i)
            last_ordered = 1 << i if mark.kind == "ordered" else last_ordered
        return cls(tokens, tuple(rules))

    def completed(self, written: list[int]) -> list[int]:
        """An output that was cut off, with the tokens that it lacks."""
        used = sum(1 << i for i, token in enumerate(self.tokens) if token in written)
        allowed = _allowed(self.rules, used, len(self.rules))
        return written if allowed[-1] else self.completed([*written, self.tokens[allowed.index(True)]])


@lru_cache(4096)
def _allowed(rules: tuple[Rule, ...], used: int, width: int) -> tuple[bool, ...]:
    """Whether each mark may come next, padded to the width; and last, whether the end may."""
    still_open = (i for i, rule in enumerate(rules) if used >> i & 1 and rule.closed_by & ~used)
    inside = max(still_open, default=-1)
    marks = [not used >> i & 1 and not rule.after & ~used and rule.inside == inside for i, rule in enumerate(rules)]
    return *marks, *[False] * (width - len(rules)), used.bit_count() == len(rules)


class Carrying:
    """The demands of a batch, and what each row has met. Here the end counts as a last mark."""

    def __init__(self, demands: Sequence[Demands], end: int, reserved: Sequence[int]) -> None:
        """`reserved` tokens are written only on demand."""
        self.rules, self.width = [each.rules for each in demands], max(len(each.tokens) for each in demands)
        self.tokens = np.array([[*each.tokens, *[end] * (self.width + 1 - len(each.tokens))] for each in demands])
        self.reserved, self.sentences, self.used = reserved, np.arange(len(demands)), np.zeros(len(demands), np.int64)
        self.closer = np.zeros_like(self.used)  # of a tag that has just opened, which may not stay empty

    def offers(self, logits: Tensor, gains: Floats, ids: Ids) -> tuple[Floats, Ids]:
        """Each row's likeliest free tokens, and then its marks. Those that it may not write gain -∞."""
        own, states = self.tokens[self.sentences], zip(self.sentences.tolist(), self.used.tolist(), strict=True)
        picked = logits.gather(1, torch.from_numpy(np.hstack([ids[:, :1], own])).to(logits.device)).cpu().numpy()
        allowed = np.array([_allowed(self.rules[sentence], used, self.width) for sentence, used in states])
        allowed &= self.closer[:, None] >> np.arange(self.width + 1) & 1 == 0
        free = ~(ids[:, :, None] == own[:, None]).any(2) & ~np.isin(ids, self.reserved)
        gains = np.hstack([gains, picked[:, 1:] - picked[:, :1] + gains[:, :1]])
        return np.where(np.hstack([free, allowed]), gains, -np.inf), np.hstack([ids, own])

    def ranked(self, totals: Floats, order: Ids, rows: Ids, beam: int) -> Ids:
        """From each sentence's offers by score: the best few, and then by turns the best for each count of marks."""
        width = totals.shape[1] // rows.shape[1]
        counts = np.bitwise_count(self.used)[rows][:, :, None] + (np.arange(width) >= width - self.width - 1)
        counts = np.take_along_axis(counts.reshape(totals.shape), order, 1)[:, :, None] == np.arange(self.width + 2)
        turns = (counts.cumsum(1) * counts).sum(2)
        turns[:, : beam // 2] = 0
        turns[np.take_along_axis(totals, order, 1) == -np.inf] = totals.size
        return np.take_along_axis(order, turns.argsort(1, kind="stable"), 1)

    def advance(self, parents: Ids, ids: Ids) -> None:
        self.sentences, self.used, self.closer = self.sentences[parents], self.used[parents], np.zeros_like(parents)
        for row, mark in np.argwhere(self.tokens[self.sentences] == ids[:, None]).tolist():
            self.used[row] |= 1 << mark
            self.closer[row] = self.rules[self.sentences[row]][mark].closed_by
