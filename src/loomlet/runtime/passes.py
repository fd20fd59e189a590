"""A training pass through a Transformer: how many tokens it can take, and the pass as CUDA graphs.

Launched one by one, the kernels of a pass keep a large GPU waiting for Python. A graph has fixed shapes, so
each side of the batch is filled up with sequences that nothing reads, and that so get no gradient.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import Function

from loomlet import ops
from loomlet.arrays import placed
from loomlet.config.model import ModelConfig
from loomlet.machine import memory
from loomlet.models.network import Network
from loomlet.ops.dropout import draw, salted_noise
from loomlet.packing import Ids, Pack, Ragged, places_within

from . import graphs
from .replay import borrowed

ACTIVATION_BYTES = 80  # kept for the backward pass, for each token, block and channel of the width, in fp32


def most_tokens(model: ModelConfig) -> int:
    """That can pass through the model at once."""
    room = ops.engine().gpu_memory / 3 or min(1.5e9, memory() / 8)
    return int(room / (ACTIVATION_BYTES * model.layers * model.width))


def suits_a_graph(network: Network, tokens: int) -> bool:
    """Graphs hold on to their memory, and a pass that needs much of it keeps the GPU busy without them."""
    return ops.engine().path == "cuda" and torch.is_grad_enabled() and 2 * tokens <= most_tokens(network.config)


def graphed_pass(network: Network, function: Callable[..., Tensor], *sides: Ragged) -> Tensor:
    """`function(network, *sides)`, with each side on the device and a row of the result for each token of the last.

    It has dropout. Its backward pass must come before the network's next.
    """
    with borrowed(network, _Passes, function) as passes:
        return passes.run(sides)


class _Shape(NamedTuple):
    tokens: tuple[int, ...]  # on each side
    sequences: int = 0
    longest: int = 64

    def grown_for(self, sides: Sequence[Ragged]) -> _Shape:
        longest = max(self.longest, 1 << int(max(side.lengths.max() for side in sides) - 1).bit_length())
        needed = len(sides[0].lengths) + max(map(_grain, self.tokens)) // longest + 1
        return _Shape(self.tokens, self.sequences if needed <= self.sequences else needed * 9 // 8 + 4, longest)

    def filled(self, sides: Sequence[Ragged]) -> list[Ids]:
        """The ids, offsets and positions of each side."""
        arrays = []
        for side, tokens in zip(sides, self.tokens, strict=True):
            filler = np.zeros(tokens - len(side.ids), np.int64)
            lengths = np.append(side.lengths, np.full(self.sequences - len(side.lengths), self.longest))
            offsets = np.append(0, lengths.cumsum().clip(max=tokens))
            arrays += [np.append(side.ids, filler), offsets, np.append(places_within(side.lengths), filler)]
        return arrays


def _grain(tokens: int) -> int:
    return max(256, (1 << (tokens - 1).bit_length()) // 16)


class _Passes:
    """A pair of graphs for each size of batch. They all add their gradients to the same sums."""

    def __init__(self, network: Network, function: Callable[..., Tensor]) -> None:
        self.network, self.function, self.recorder = network, function, graphs.Recorder()
        self.sums, self.graphs = dict[Tensor, Tensor](), dict[tuple[int, ...], _Graphs]()

    def forward(self, weights: dict[str, Tensor], shape: _Shape, arrays: Sequence[Tensor]) -> Tensor:
        """With these in place of the network's weights."""
        own = dict(self.network.named_parameters())
        sides = ((arrays[i], Pack(arrays[i + 1], arrays[i + 2], shape.longest)) for i in range(0, len(arrays), 3))
        try:
            return self.function(self.network.assign(own | weights), *sides)
        finally:
            self.network.assign(own)

    def run(self, sides: Sequence[Ragged]) -> Tensor:
        tokens = tuple(len(side.ids) + -len(side.ids) % _grain(len(side.ids)) for side in sides)
        known = self.graphs.get(tokens)
        shape = (known.shape if known else _Shape(tokens)).grown_for(sides)
        salt = int(draw(1.0).seed)
        arrays = [*shape.filled(sides), np.array([salt])]
        if not known or known.shape != shape:
            known = self.graphs[tokens] = _Graphs(self, shape, arrays)
        known.inputs.copy_(torch.from_numpy(np.concatenate(arrays)), non_blocking=True)
        torch.cuda.manual_seed(salt)  # for attention's dropout
        return _Replayed.apply(torch.empty(0, requires_grad=True), self, known, len(sides[-1].ids))

    def take_gradients(self) -> None:
        """Make the sums the weights' gradients, if they are not already."""
        if others := {weight: x for weight, x in self.sums.items() if weight.grad is not x}:
            torch._foreach_zero_(list(others.values()))
        for weight, x in others.items():
            weight.grad = x if weight.grad is None else x.copy_(weight.grad)


class _Graphs:
    def __init__(self, passes: _Passes, shape: _Shape, arrays: list[Ids]) -> None:
        self.shape, self.inputs = shape, placed(np.concatenate(arrays), ops.engine().device)
        self.gradient = self.inputs.new_zeros(shape.tokens[-1], passes.network.config.width, dtype=ops.engine().dtype)
        *inputs, salt = self.inputs.split([len(x) for x in arrays])
        # Autograd ties a weight to the stream that last used it, so the graphs get other names for the same memory.
        weights = {name: weight for name, weight in passes.network.named_parameters() if weight.requires_grad}
        aliases: dict[str, Tensor] = {name: nn.Parameter(weight.detach()) for name, weight in weights.items()}
        outputs = list[Tensor]()

        def forward() -> Tensor:
            with salted_noise(salt[0]):
                outputs[:] = [passes.forward(aliases, shape, inputs)]
            return outputs[0].detach()

        def backward() -> None:
            if not (output := outputs.pop()).requires_grad:  # the whole stack is frozen
                return
            found = torch.autograd.grad(output, list(aliases.values()), self.gradient, allow_unused=True)
            used = {weight: x for weight, x in zip(weights.values(), found, strict=True) if x is not None}
            passes.sums = passes.sums or {weight: torch.zeros_like(weight) for weight in used}
            torch._foreach_add_([passes.sums[weight] for weight in used], list(used.values()))

        self.forward, self.backward = passes.recorder.capture(forward, backward)


class _Replayed(Function):
    @staticmethod
    def forward(context: Any, _: Tensor, passes: _Passes, pair: _Graphs, count: int) -> Tensor:
        context.passes, context.pair = passes, pair
        return pair.forward()[:count].clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, ...]:
        context.passes.take_gradients()
        context.pair.gradient.zero_()[: len(gradient)] = gradient
        context.pair.backward()
        return None, None, None, None
