"""A decoding step as a CUDA graph, so that its many small kernels cost one launch."""

import threading
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from loomlet import ops
from loomlet.packing import Ids

from .workers import uncollected

Replay = Callable[[], Tensor]
_capturing = threading.Lock()  # a process may capture only one graph at a time


class Recorder:
    """Its graphs share a stream and their memory, so they must be dropped together."""

    def __init__(self) -> None:
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def capture(self, step: Replay) -> Replay:
        """The step runs once beforehand, since libraries set themselves up on their first call."""
        graph = torch.cuda.CUDAGraph()
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            step()
        torch.cuda.current_stream().wait_stream(self.stream)
        # Were another model's graph collected meanwhile, freeing it would spoil this one.
        with _capturing, uncollected(), torch.cuda.graph(graph, self.pool, self.stream, "thread_local"):
            output = step()

        def replay() -> Tensor:
            graph.replay()
            return output

        return replay


class Graphed:
    """A function of arrays that have a row for each token. The result is overwritten by a later call.

    Each axis is padded to a power of two with copies of its last entry, which only do the same work again.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self.function, self.graphs = function, dict[tuple[tuple[int, ...], ...], tuple[list[Tensor], Replay]]()

    def forget(self) -> None:
        with _capturing:
            self.graphs.clear()

    @torch.no_grad()
    def __call__(self, *inputs: Ids) -> Tensor:
        padded = [np.pad(x, [(0, (1 << (size - 1).bit_length()) - size) for size in x.shape], "edge") for x in inputs]
        if (shapes := tuple(x.shape for x in padded)) not in self.graphs:
            buffers = [torch.tensor(x, device=ops.engine().device) for x in padded]
            self.recorder: Recorder = self.recorder if self.graphs else Recorder()
            self.graphs[shapes] = buffers, self.recorder.capture(lambda: self.function(*buffers))
        own, replay = self.graphs[shapes]
        for buffer, x in zip(own, padded, strict=True):
            buffer.copy_(torch.from_numpy(x))
        return replay()[: len(inputs[0])]
