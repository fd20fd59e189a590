"""What every model has: tables of token embeddings, one of which is also its output layer."""

import math
from collections.abc import Hashable
from functools import cached_property
from typing import Any

from loomlet import ops
from loomlet.arrays import Array
from loomlet.config.model import ModelConfig

from .module import Module, zeros


class Network(Module):
    def __init__(self, config: ModelConfig, tables: dict[str, int], width: int | None = None) -> None:
        """`tables` gives the rows of the table for each use, "output" among them."""
        self.config, self.vocab_size = config, tables["output"]
        tables = {"shared": self.vocab_size} if config.tie_embeddings else tables
        self.embeddings = {name: zeros(size, width or config.width) for name, size in tables.items()}
        self.output_bias = zeros(self.vocab_size) if config.output_bias else None
        self.output: ops.Quantised | None = None  # in int8, this stands in for the output table and its bias
        self.workspaces: dict[Hashable, list[Any]] = {}  # see `runtime.replay.borrowed`

    @cached_property
    def size(self) -> int:
        """Its parameters, as first counted: int8's are none."""
        return sum(math.prod(weight.shape) for weight in self.parameters())

    def table(self, use: str) -> Array:
        return self.embeddings["shared" if self.config.tie_embeddings else use]

    def logits(self, states: Array) -> Array:
        """[T, D] -> fp32 [T, V]."""
        return ops.linear(states, self.output or self.table("output"), self.output_bias, fp32=True)
