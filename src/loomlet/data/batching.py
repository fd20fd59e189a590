"""Which examples make the next batch. With no padding to avoid, batches can be truly random."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loomlet.config.recipe import BatchConfig
from loomlet.packing import Ids


class Cursor(NamedTuple):
    """A place in the training data: with the seed, all that a checkpoint needs to hold."""

    epoch: int = 0
    place: int = 0


def shuffled(places: Ids, count: int, seed: int, epoch: int) -> Ids:
    """The examples at these places of a random order of `count`, which is never held in memory.

    A Feistel network permutes the numbers below a power of four; it is applied until they fall in range.
    """
    half = max(2, (count.bit_length() + 1) // 2)
    keys, mask = np.random.SeedSequence([seed, epoch]).generate_state(4, np.uint64), (1 << half) - 1
    numbers, pending = places.astype(np.uint64), np.arange(len(places))
    while len(pending):
        left, right = numbers[pending] >> half, numbers[pending] & mask
        for key in keys:
            mixed = (right ^ key) * 0x9E3779B97F4A7C15
            left, right = right, left ^ ((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 >> 64 - half)
        numbers[pending] = left << half | right
        pending = pending[numbers[pending] >= count]
    return numbers.astype(np.int64)


class Batcher:
    WINDOW = 1 << 15  # places shuffled at a time

    def __init__(self, count: int, tokens_of: Callable[[Ids], Ids], config: BatchConfig, seed: int) -> None:
        self.count, self.tokens_of, self.config, self.seed = count, tokens_of, config, seed
        self.start, self.window = Cursor(), np.zeros(0, np.int64)

    def _ahead(self, cursor: Cursor, count: int) -> Ids:
        end = min(cursor.place + count, self.count)
        start = self.start
        if cursor.epoch != start.epoch or cursor.place < start.place or end > start.place + len(self.window):
            places = np.arange(cursor.place, min(end + self.WINDOW, self.count))
            self.start, self.window = cursor, shuffled(places, self.count, self.seed, cursor.epoch)
        return self.window[cursor.place - self.start.place : end - self.start.place]

    @property
    def epoch(self) -> int:
        """That of the last batch."""
        return self.start.epoch

    @cached_property
    def usual_size(self) -> float:
        """The examples in a batch."""
        sample = np.linspace(0, self.count - 1, 1000, dtype=np.int64)
        return self.config.examples or max(1.0, self.config.tokens / self.tokens_of(sample).mean())

    def left(self, cursor: Cursor) -> int:
        """About how many batches the epoch still has."""
        return math.ceil((self.count - cursor.place) / self.usual_size)

    def next(self, cursor: Cursor) -> tuple[Ids, Cursor]:
        """The batch at the cursor, and the cursor after it."""
        examples = self._ahead(cursor, self.config.examples or self.config.tokens)
        if not self.config.examples:
            tokens, most = self.tokens_of(examples).cumsum(), self.config.tokens
            count = max(1, tokens.searchsorted(most, "right"))
            # An epoch's last few batches share what is left: a small one would take buffers of its own.
            if cursor.place + len(examples) == self.count and (batches := math.ceil(tokens[-1] / most)) <= 4:
                count = min(count, 1 + tokens.searchsorted(tokens[-1] / max(1, batches)))
            examples = examples[:count]
        place = cursor.place + len(examples)
        return examples, Cursor(cursor.epoch, place) if place < self.count else Cursor(cursor.epoch + 1, 0)
