"""Python's overhead would decide the speed of small batches, so a forward pass is recorded once and replayed."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from loomlet import ops
from loomlet.arrays import Array, no_grad, placed
from loomlet.models.network import Network
from loomlet.ops.cpu.tape import Tape
from loomlet.packing import Ids, Pack


class Replayed:
    """A function from arrays of integers to an array or None, which computes through `ops` alone.

    Where the engine replays, the result is overwritten by the next call.
    """

    def __init__(self, function: Callable[..., Any], axes: str) -> None:
        """`axes` has a letter for each input. Inputs with the same letter are always equally long."""
        self.function, self.axes = function, axes
        self.forget()

    def forget(self) -> None:
        """Call this when the function's own arrays have moved."""
        self.shapes: list[tuple[int, ...]] = []
        self.buffers: list[Ids] = []

    def __call__(self, *inputs: Ids) -> Any:
        if not ops.engine().replays:
            with no_grad():
                return self.function(*(placed(x, ops.engine().device) for x in inputs))
        if (shapes := [x.shape for x in inputs]) != self.shapes:
            self._fit(shapes)
        for place, x in zip(self.places, inputs, strict=True):
            place[...] = x
        self.tape.play()
        return self.result

    def _fit(self, shapes: list[tuple[int, ...]]) -> None:
        pairs = zip(self.buffers, shapes, strict=False)
        self.places = [buffer[: shape[0], : shape[1]] if shape[1:] else buffer[: shape[0]] for buffer, shape in pairs]
        if [place.shape for place in self.places] != shapes:
            self._record(shapes)
            return self._fit(shapes)
        counts = np.array([shape[0] for shape in shapes])[self.sources] - self.shortfalls
        self.tape.resize(counts[:-1])
        self.shapes, self.result = shapes, self.output if self.output is None else self.output[: counts[-1]]

    def _record(self, shapes: list[tuple[int, ...]]) -> None:
        """Each axis gets a length of its own, so that a kernel's count of rows tells which input it follows."""
        known = [buffer.shape for buffer in self.buffers] or shapes
        self.forget()
        buffers = []
        for axis, shape, old in zip(self.axes, shapes, known, strict=False):
            room = [64 << (max(size, before // 2) // 64).bit_length() for size, before in zip(shape, old, strict=True)]
            buffers.append(np.zeros((room[0] + 2 * self.axes.index(axis) + 1, *room[1:]), np.int64))
        self.tape = Tape()
        with self.tape.recording(ops.engine().threads):
            self.output = self.function(*buffers)
        counts = np.append(self.tape.counts, len(buffers[0] if self.output is None else self.output))
        self.sources = counts % 64 // 2
        self.shortfalls = np.array([len(buffer) for buffer in buffers])[self.sources] - counts  # offsets have one more
        assert set(self.shortfalls) <= {0, 1}
        self.buffers = buffers


def pack_of(offsets: Array, positions: Array, network: Network) -> Pack:
    """A recording must have room for any sequence."""
    longest = network.config.max_positions if ops.engine().replays else int(offsets.diff().max())
    return Pack(offsets, positions, longest)


@contextmanager
def borrowed[Workspace](network: Network, make: Callable[..., Workspace], *settings: Hashable) -> Iterator[Workspace]:
    """`make(network, *settings)`, for this thread alone. One that holds recordings is kept for the next caller."""
    now = ops.engine()
    idle = network.workspaces.setdefault((make, now.threads, settings), []) if now.replays or now.graphs else []
    try:
        workspace = idle.pop()
    except IndexError:
        workspace = make(network, *settings)
    yield workspace
    idle.append(workspace)
