"""What every model has: tables of token embeddings, one of which is also its output layer."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from loomlet import ops
from loomlet.config.model import ModelConfig


class Network(nn.Module):
    def __init__(self, config: ModelConfig, tables: dict[str, int], width: int | None = None) -> None:
        """`tables` gives the rows of the table for each use, "output" among them."""
        super().__init__()
        self.config, self.vocab_size = config, tables["output"]
        tables = {"shared": self.vocab_size} if config.tie_embeddings else tables
        self.embeddings = nn.ParameterDict(
            {name: torch.empty(size, width or config.width) for name, size in tables.items()}
        )
        self.output_bias = nn.Parameter(torch.zeros(self.vocab_size)) if config.output_bias else None
        self.output: ops.Quantised | None = None  # in int8, this stands in for the output table and its bias
        self.workspaces: dict[Hashable, list[Any]] = {}  # see `runtime.replay.borrowed`

    @cached_property
    def size(self) -> int:
        """Its parameters, as first counted: int8's are none."""
        return sum(weight.numel() for weight in self.parameters())

    def table(self, use: str) -> Tensor:
        return self.embeddings["shared" if self.config.tie_embeddings else use]

    def logits(self, states: Tensor) -> Tensor:
        """[T, D] -> fp32 [T, V]."""
        return ops.linear(states, self.output or self.table("output"), self.output_bias, torch.float32)
