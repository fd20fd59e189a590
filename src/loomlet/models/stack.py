"""A stack of blocks over embedded tokens: an encoder, a decoder, or the body of GPT or BERT."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loomlet import ops
from loomlet.arrays import Array
from loomlet.config.model import ModelConfig

from .block import Block, Context
from .layers import AddNorm
from .module import Module, zeros


@lru_cache(1)  # an encoder and its decoder share them
def sinusoids(count: int, width: int, halves: bool, base: float = 10000) -> NDArray[np.float32]:
    """[count, width]: sines and cosines alternating, or as two halves."""
    angles = 1 / base ** (np.arange(0, width, 2) / width)
    # cos(p · angle) + i sin(p · angle) is the p-th power of one turn, and a product is far quicker than a sine.
    turned = np.vander(np.exp(1j * angles), count, increasing=True).T
    waves = np.stack([turned.imag, turned.real], 1 if halves else 2, dtype=np.float32)
    return np.ascontiguousarray(waves.reshape(count, -1)[:, :width])


class Stack(Module):
    positions: Array
    recompute = False

    def __init__(self, config: ModelConfig, layers: int, *, causal: bool = False, cross: bool = False) -> None:
        self.config = config
        rows = config.first_position + config.max_positions
        if config.positions == "learned":
            self.positions = zeros(rows, config.width)
        else:
            self.positions = sinusoids(rows, config.width, halves=config.positions == "sinusoidal_halves")
            self.constants = ("positions",)
        self.segments = zeros(config.segments, config.width) if config.segments else None
        self.embedding_norm = AddNorm(config, 0.0, norm_first=False) if config.embedding_norm else None
        self.first_norm = AddNorm(config, config.dropout, norm_first=True) if config.norm_first else None
        self.blocks = [Block(config, causal, cross) for _ in range(layers)]

    def forward(
        self, ids: Array, table: Array, context: Context, segments: Array | None = None, wanted: Array | None = None
    ) -> Array:
        """[T] -> [T, D], or the `wanted` rows of that. Stacks and heads may share the embedding table."""
        config = self.config
        x = ops.embed(context.positions, self.positions[config.first_position :])
        x = ops.embed(ids, table, config.width**0.5 if config.scale_embeddings else 1.0, onto=x)
        if self.segments is not None:
            x = ops.embed(0 * ids if segments is None else segments, self.segments, onto=x)
        if self.embedding_norm:
            x, _ = self.embedding_norm(None, x)
        if self.first_norm:
            x, h = self.first_norm(None, x)
        else:
            x = h = ops.drop(x, config.dropout)
        *_, last = self.blocks
        for block in self.blocks:
            run = partial(_recomputed, block) if self.recompute else block
            x, h = run(x, h, context, wanted if block is last else None)
        return h


def _recomputed(block: Module, *inputs: Any) -> Any:
    """Keep only the block's inputs, and run it again, with the same dropout, when its gradient is needed."""
    from torch.utils.checkpoint import checkpoint

    again = _all_of(ops.engine().running(), ops.same_noise())  # a GPU's backward pass has a thread of its own
    return checkpoint(block, *inputs, use_reentrant=False, context_fn=lambda: (nullcontext(), again))


@contextmanager
def _all_of(engine: AbstractContextManager[None], noise: AbstractContextManager[None]) -> Iterator[None]:
    with engine, noise:
        yield
