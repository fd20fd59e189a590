"""Dropout's randomness. A mask is a hash of a seed and a place, so it is never stored, and a step can
be repeated from its number alone."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from copy import copy
from typing import NamedTuple

from loomlet.arrays import Array

from .constants import MIXERS, ROW_STRIDE

_seeds: ContextVar[random.Random | None] = ContextVar("seeds", default=None)


class Dropout(NamedTuple):
    rate: float
    seed: int | Array  # the second is for compiled code

    def factors(self, row: Array, column: Array) -> Array:
        """0 or 1 / (1 - rate) for each place."""
        word = 0xFFFFFFFF
        bits = ((self.seed + row * ROW_STRIDE + column) & word) * MIXERS[0] & word
        bits = (bits ^ bits >> 15) * MIXERS[1] & word
        bits = (bits ^ bits >> 13) * MIXERS[2] & word
        return (bits >= int(self.rate * 2**32)) / (1 - self.rate)


NO_DROPOUT = Dropout(0.0, 0)


def noise(*key: int) -> AbstractContextManager[None]:
    """Switch dropout on, with masks that depend on `key` alone. Outside of this there is none."""
    return _drawing(random.Random(repr(key)))


@contextmanager
def _drawing(seeds: random.Random | None) -> Iterator[None]:
    token = _seeds.set(seeds)
    try:
        yield
    finally:
        _seeds.reset(token)


def draw(rate: float) -> Dropout:
    seeds = _seeds.get()
    return Dropout(rate, seeds.getrandbits(32)) if rate and seeds else NO_DROPOUT


def same_noise() -> AbstractContextManager[None]:
    """A context that will draw again the masks that are drawn from now on."""
    return _drawing(copy(_seeds.get()))
