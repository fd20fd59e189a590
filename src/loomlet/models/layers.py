"""The parts of a block: each holds its weights and calls one operation."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from loomlet import ops
from loomlet.config.model import ModelConfig


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, fused: int = 1) -> None:
        """`fused` projections of `outputs` each lie one above the other, and run as one product."""
        super().__init__()
        self.fused = fused
        self.weight = nn.Parameter(torch.empty(fused * outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(fused * outputs))

    def forward(self, x: Tensor, dtype: torch.dtype | None = None, activation: str | None = None) -> Tensor:
        return ops.linear(x, self.weight, self.bias, dtype, activation)

    def repeated(self, activation: str | None = None) -> Callable[[Tensor], Tensor]:
        return ops.repeated(self.weight, self.bias, activation)


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.activation, self.dropout = config.activation, config.activation_dropout
        self.up = Linear(config.width, config.ffn_width)
        self.down = Linear(config.ffn_width, config.width)

    def forward(self, x: Tensor) -> Tensor:
        up, down = self.up, self.down
        return ops.feed_forward(x, up.weight, up.bias, down.weight, down.bias, self.activation, self.dropout)


class AddNorm(nn.Module):
    """Adds a sublayer's output to the residual stream, and normalises for the sublayer that follows."""

    def __init__(self, config: ModelConfig, dropout: float, norm_first: bool) -> None:
        super().__init__()
        self.settings = config.norm_eps, dropout, norm_first
        self.gain = nn.Parameter(torch.ones(config.width))
        self.bias = nn.Parameter(torch.zeros(config.width))

    def forward(self, stream: Tensor | None, branch: Tensor) -> tuple[Tensor, Tensor]:
        return ops.add_norm(stream, branch, self.gain, self.bias, *self.settings)
