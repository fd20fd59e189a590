"""Sequence boundaries. Sequences lie end to end, with no padding.

The axes, throughout the package:
    T  tokens in the whole batch     S  tokens of the source side     B  sequences
    D  model width                   F  feed-forward width            V  vocabulary size
    R  rows being decoded
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from loomlet.arrays import Array, Place, placed

type Ids = NDArray[np.int64]


def places_within(lengths: Ids) -> Ids:
    """Count from zero within each run: [2, 3] -> [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


class Pack(Struct, frozen=True):
    """Where each sequence of a [T, ...] tensor lies. No sequence may be empty."""

    offsets: Array  # [B + 1], int64
    positions: Array  # [T], int64: each token's place in its sequence
    longest: int

    @classmethod
    def of(cls, lengths: ArrayLike, place: Place = "cpu") -> Pack:
        counts = np.asarray(lengths, dtype=np.int64)
        offsets = np.concatenate([[0], counts.cumsum()])
        return cls(placed(offsets, place), placed(places_within(counts), place), int(counts.max()))

    @property
    def lengths(self) -> Array:
        return self.offsets.diff()

    def first(self, count: int) -> Pack:
        """That many of its sequences."""
        return Pack(self.offsets[: count + 1], self.positions[: int(self.offsets[count])], self.longest)


class Reach(Struct, frozen=True):
    """Which slots of a key-value cache each row being decoded attends to."""

    slots: Array  # [R, at least the longest length], int64
    lengths: Array  # [R], int64


class Ragged(Struct, frozen=True):
    """Sequences of token ids on their way to a model."""

    ids: Ids  # [T]
    lengths: Ids  # [B]

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]]) -> Ragged:
        ids = np.fromiter(chain.from_iterable(sequences), dtype=np.int64)
        return cls(ids, np.array([len(sequence) for sequence in sequences], dtype=np.int64))

    def __add__(self, other: Ragged) -> Ragged:
        return Ragged(np.concatenate([self.ids, other.ids]), np.concatenate([self.lengths, other.lengths]))

    def prepend(self, token: Ids | int) -> Ragged:
        return Ragged(np.insert(self.ids, self.lengths.cumsum() - self.lengths, token), self.lengths + 1)

    def append(self, token: int) -> Ragged:
        return Ragged(np.insert(self.ids, self.lengths.cumsum(), token), self.lengths + 1)

    def sequence(self, index: int) -> Ids:
        start = self.lengths[:index].sum()
        return self.ids[start : start + self.lengths[index]]

    def split(self) -> list[Ids]:
        return np.split(self.ids, self.lengths.cumsum()[:-1])

    def on(self, place: Place) -> tuple[Array, Pack]:
        return placed(self.ids, place), Pack.of(self.lengths, place)
