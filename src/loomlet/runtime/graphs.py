"""A decoding step as a CUDA graph, so that its many small kernels cost one launch."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from loomlet import ops
from loomlet.packing import Ids

Replay = Callable[[], Tensor]


def capture(step: Replay) -> Replay:
    """The step runs once beforehand, since libraries set themselves up on their first call."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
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
        self.graphs.clear()

    @torch.no_grad()
    def __call__(self, *inputs: Ids) -> Tensor:
        padded = [np.pad(x, [(0, (1 << (size - 1).bit_length()) - size) for size in x.shape], "edge") for x in inputs]
        if (shapes := tuple(x.shape for x in padded)) not in self.graphs:
            buffers = [torch.tensor(x, device=ops.engine().device) for x in padded]
            self.graphs[shapes] = buffers, capture(lambda: self.function(*buffers))
        own, replay = self.graphs[shapes]
        for buffer, x in zip(own, padded, strict=True):
            buffer.copy_(torch.from_numpy(x))
        return replay()[: len(inputs[0])]
