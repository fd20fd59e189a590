"""LSTM and GRU layers over packed sequences. Each step takes the sequences that are still going, so none is padded."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from loomlet import ops
from loomlet.arrays import as_numpy, placed
from loomlet.packing import Pack, places_within

from .layers import Linear
from .module import Module

GATES = {"lstm": 4, "gru": 3}
State = tuple[Tensor, Tensor]  # a layer's output, and its fp32 memory


class Steps(NamedTuple):
    """The tokens of a pack, step by step. The longest sequence is in the first row."""

    sequences: Tensor  # [B]: that of each row
    sizes: list[int]  # the rows at each step
    tokens: Tensor  # [T]
    back: Tensor  # [T]: undoes `tokens`

    @classmethod
    def of(cls, pack: Pack, backwards: bool = False) -> Steps:
        offsets = as_numpy(pack.offsets)
        order = np.argsort(-np.diff(offsets), kind="stable")
        sizes = np.bincount(places_within(np.diff(offsets)))
        step, sequence = np.arange(len(sizes)).repeat(sizes), order[places_within(sizes)]
        tokens = offsets[sequence + 1] - 1 - step if backwards else offsets[sequence] + step
        first, second, third = (placed(x, pack.offsets.device) for x in (order, tokens, tokens.argsort()))
        return cls(first, sizes.tolist(), second, third)


def first_rows(x: Tensor, count: int) -> Tensor:
    return x if len(x) == count else x[:count]


class Recurrent(Module):
    def __init__(self, kind: str, inputs: int, width: int, cells: int | None = None, clip: float = 1e30) -> None:
        """With `cells`, that many are projected to the `width`. They and the projection stay within ±`clip`."""
        self.kind, self.width, self.cells, self.clip = kind, width, cells or width, clip
        self.input, self.hidden = (Linear(size, self.cells, fused=GATES[kind]) for size in (inputs, width))
        self.projection = Linear(cells, width) if cells else None
        self.input.bias[self.cells : 2 * self.cells] = 1  # so that it starts by remembering

    def blank(self, rows: int) -> State:
        now = ops.engine()
        output = torch.zeros(rows, self.width, dtype=now.dtype, device=now.device)
        return output, torch.zeros(rows, self.cells, device=now.device)

    def stepper(self) -> Callable[[Tensor, State], State]:
        """From what `input` made of a step's rows, and the state before. Rows may leave at the end."""
        hidden, projection = self.hidden.repeated(), self.projection and self.projection.repeated()

        def step(inputs: Tensor, state: State) -> State:
            output, memory = (first_rows(x, len(inputs)) for x in state)
            output, memory = ops.cell(self.kind, inputs, hidden(output), memory, self.clip)
            return projection(output).clamp(-self.clip, self.clip) if projection else output, memory

        return step

    def forward(self, x: Tensor, steps: Steps) -> Tensor:
        """[T, inputs] -> fp32 [T, width]."""
        step, state, outputs = self.stepper(), self.blank(steps.sizes[0]), []
        for inputs in self.input(ops.embed(steps.tokens, x)).split(steps.sizes):
            state = step(inputs, state)
            outputs.append(state[0])
        return ops.embed(steps.back, torch.cat(outputs))


class BothWays(Module):
    def __init__(self, kind: str, inputs: int, width: int) -> None:
        self.ahead, self.back = Recurrent(kind, inputs, width), Recurrent(kind, inputs, width)

    def forward(self, x: Tensor, pack: Pack) -> Tensor:
        """[T, inputs] -> [T, 2 · width]."""
        return torch.cat([self.ahead(x, Steps.of(pack)), self.back(x, Steps.of(pack, backwards=True))], 1)
