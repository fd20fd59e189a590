"""Recording the kernels that a function launches, to run them again without Python, as CUDA graphs do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from loomlet.arrays import aligned

from .arena import Arena
from .launch import launch, prepared, recorded


class Tape:
    """A recorded kernel's first argument is its count of rows, and a replay may lower it.

    The tape owns the buffers that were lent while it recorded, and keeps any array that was made outside the arena.
    Weights and inputs must be kept by the caller.
    """

    def __init__(self) -> None:
        self.arena = Arena()

    @contextmanager
    def recording(self, threads: int) -> Iterator[None]:
        """Inside, kernels are noted and not run, so nothing but `ops` may compute."""
        self.noted = calls = list[tuple[int, int, bytes, Any]]()  # with the arrays to keep
        token = recorded.set(calls)
        try:
            with self.arena.lending():
                yield
        finally:
            recorded.reset(token)
        kernels, teams, arguments, _ = zip(*calls, strict=True)
        assert set(teams) == {threads}
        self.words = np.frombuffer(bytearray().join(arguments), np.int64)
        self.starts = np.cumsum([0, *map(len, arguments[:-1])]) // 8
        self.counts = self.words[self.starts]
        self.calls = np.stack([kernels, self.words.ctypes.data + 8 * self.starts], 1)
        self.arrivals = aligned((8,), np.int64)  # a cache line to itself
        self.arrivals[:] = 0
        self.play = prepared("replay", threads, len(calls), self.calls, self.arrivals)

    def include(self, other: Tape) -> None:
        """While recording, note the other's calls."""
        self.noted += other.noted

    def repeat(self, threads: int, rows: np.ndarray) -> None:
        """Play again and again. The first call puts the others' count of rows in `rows[0]`, and 0 ends it."""
        launch("repeat", threads, len(self.calls), self.calls, self.arrivals, self.words, self.starts, rows)

    def resize(self, counts: Sequence[int] | np.ndarray) -> None:
        self.words[self.starts] = counts
