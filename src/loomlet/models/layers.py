"""The parts of a block: each holds its weights and calls one operation."""

from collections.abc import Callable

from loomlet import ops
from loomlet.arrays import Array
from loomlet.config.model import ModelConfig

from .module import Module, zeros


class Linear(Module):
    def __init__(self, inputs: int, outputs: int, fused: int = 1) -> None:
        """`fused` projections of `outputs` each lie one above the other, and run as one product."""
        self.fused = fused
        self.weight = zeros(fused * outputs, inputs)
        self.bias = zeros(fused * outputs)

    def forward(self, x: Array, *, fp32: bool = False, activation: str | None = None) -> Array:
        return ops.linear(x, self.weight, self.bias, fp32=fp32, activation=activation)

    def repeated(self, activation: str | None = None) -> Callable[[Array], Array]:
        return ops.repeated(self.weight, self.bias, activation)


class FeedForward(Module):
    def __init__(self, config: ModelConfig) -> None:
        self.activation, self.dropout = config.activation, config.activation_dropout
        self.up = Linear(config.width, config.ffn_width)
        self.down = Linear(config.ffn_width, config.width)

    def forward(self, x: Array) -> Array:
        up, down = self.up, self.down
        return ops.feed_forward(x, up.weight, up.bias, down.weight, down.bias, self.activation, self.dropout)


class AddNorm(Module):
    """Adds a sublayer's output to the residual stream, and normalises for the sublayer that follows."""

    def __init__(self, config: ModelConfig, dropout: float, norm_first: bool) -> None:
        self.settings = config.norm_eps, dropout, norm_first
        self.gain = zeros(config.width) + 1
        self.bias = zeros(config.width)

    def forward(self, stream: Array | None, branch: Array) -> tuple[Array, Array]:
        return ops.add_norm(stream, branch, self.gain, self.bias, *self.settings)
