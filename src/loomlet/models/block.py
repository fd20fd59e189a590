"""The one Transformer block.

Two tensors pass through it: the residual stream `x`, and `h`, the next sublayer's input. Every sublayer
is followed by an `AddNorm`. With post-norm that gives x = h = LN(x + Drop(Sub(h))). With pre-norm it
gives x = x + Drop(Sub(h)) and h = LN(x): each norm is then the one that the literature places before the
next sublayer, and the last block's last norm is the stack's final one.
"""

from dataclasses import dataclass
from typing import Protocol

from torch import Tensor, nn

from loomlet import ops
from loomlet.config.model import ModelConfig
from loomlet.packing import Pack

from .layers import AddNorm, FeedForward, Linear


class Context(Protocol):
    """What each token can see: its `Packed` sequence, or what a `Cache` holds for its row."""

    @property
    def positions(self) -> Tensor: ...
    def attend_self(self, layer: SelfAttention, qkv: Tensor) -> Tensor: ...
    def attend_memory(self, layer: CrossAttention, q: Tensor) -> Tensor: ...


class SelfAttention(nn.Module):
    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__()
        self.heads, self.dropout, self.causal = config.heads, config.attention_dropout, causal
        self.qkv = Linear(config.width, config.width, fused=3)
        self.out = Linear(config.width, config.width)

    def forward(self, h: Tensor, context: Context) -> Tensor:
        """Each token's mix of values, before `out`."""
        return context.attend_self(self, self.qkv(h))


class CrossAttention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads, self.dropout = config.heads, config.attention_dropout
        self.q = Linear(config.width, config.width)
        self.kv = Linear(config.width, config.width, fused=2)
        self.out = Linear(config.width, config.width)

    def forward(self, h: Tensor, context: Context) -> Tensor:
        return self.out(context.attend_memory(self, self.q(h)))


class Block(nn.Module):
    def __init__(self, config: ModelConfig, causal: bool, cross: bool) -> None:
        super().__init__()
        self.attention = SelfAttention(config, causal)
        self.after_attention = AddNorm(config, config.dropout, config.norm_first)
        self.cross = CrossAttention(config) if cross else None
        if cross:
            self.after_cross = AddNorm(config, config.dropout, config.norm_first)
        self.ffn = FeedForward(config)
        self.after_ffn = AddNorm(config, config.dropout, config.norm_first)

    def forward(self, x: Tensor, h: Tensor, context: Context, wanted: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Only the `wanted` tokens, if they are given, go on past the self-attention."""
        mixed = self.attention(h, context)
        if wanted is not None:
            x, mixed = ops.embed(wanted, x), ops.embed(wanted, mixed)
        x, h = self.after_attention(x, self.attention.out(mixed))
        if self.cross:
            x, h = self.after_cross(x, self.cross(h, context))
        return self.after_ffn(x, self.ffn(h))


@dataclass(frozen=True)
class Packed:
    """Whole sequences at once, with the encoder's output for each if there is one."""

    pack: Pack
    memory: tuple[Tensor, Pack] | None = None

    @property
    def positions(self) -> Tensor:
        return self.pack.positions

    def attend_self(self, layer: SelfAttention, qkv: Tensor) -> Tensor:
        return ops.attend(qkv, self.pack, layer.heads, layer.dropout, causal=layer.causal)

    def attend_memory(self, layer: CrossAttention, q: Tensor) -> Tensor:
        assert self.memory
        states, pack = self.memory
        return ops.attend(q, self.pack, layer.heads, layer.dropout, memory=(layer.kv(states), pack))
