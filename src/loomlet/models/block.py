"""The one Transformer block.

Two tensors pass through it: the residual stream `x`, and `h`, the next sublayer's input. Every sublayer
is followed by an `AddNorm`. With post-norm that gives x = h = LN(x + Drop(Sub(h))). With pre-norm it
gives x = x + Drop(Sub(h)) and h = LN(x): each norm is then the one that the literature places before the
next sublayer, and the last block's last norm is the stack's final one.
"""

from typing import Protocol

from msgspec import Struct

from loomlet import ops
from loomlet.arrays import Array
from loomlet.config.model import ModelConfig
from loomlet.packing import Pack

from .layers import AddNorm, FeedForward, Linear
from .module import Module


class Context(Protocol):
    """What each token can see: its `Packed` sequence, or what a `Cache` holds for its row."""

    @property
    def positions(self) -> Array: ...
    def attend_self(self, layer: SelfAttention, qkv: Array) -> Array: ...
    def attend_memory(self, layer: CrossAttention, q: Array) -> Array: ...


class SelfAttention(Module):
    def __init__(self, config: ModelConfig, causal: bool) -> None:
        self.heads, self.dropout, self.causal = config.heads, config.attention_dropout, causal
        self.qkv = Linear(config.width, config.width, fused=3)
        self.out = Linear(config.width, config.width)

    def forward(self, h: Array, context: Context) -> Array:
        """Each token's mix of values, before `out`."""
        return context.attend_self(self, self.qkv(h))


class CrossAttention(Module):
    def __init__(self, config: ModelConfig) -> None:
        self.heads, self.dropout = config.heads, config.attention_dropout
        self.q = Linear(config.width, config.width)
        self.kv = Linear(config.width, config.width, fused=2)
        self.out = Linear(config.width, config.width)

    def forward(self, h: Array, context: Context) -> Array:
        return self.out(context.attend_memory(self, self.q(h)))


class Block(Module):
    def __init__(self, config: ModelConfig, causal: bool, cross: bool) -> None:
        self.attention = SelfAttention(config, causal)
        self.after_attention = AddNorm(config, config.dropout, config.norm_first)
        self.cross = CrossAttention(config) if cross else None
        if cross:
            self.after_cross = AddNorm(config, config.dropout, config.norm_first)
        self.ffn = FeedForward(config)
        self.after_ffn = AddNorm(config, config.dropout, config.norm_first)

    def forward(self, x: Array, h: Array, context: Context, wanted: Array | None = None) -> tuple[Array, Array]:
        """Only the `wanted` tokens, if they are given, go on past the self-attention."""
        mixed = self.attention(h, context)
        if wanted is not None:
            x, mixed = ops.embed(wanted, x), ops.embed(wanted, mixed)
        x, h = self.after_attention(x, self.attention.out(mixed))
        if self.cross:
            x, h = self.after_cross(x, self.cross(h, context))
        return self.after_ffn(x, self.ffn(h))


class Packed(Struct, frozen=True):
    """Whole sequences at once, with the encoder's output for each if there is one."""

    pack: Pack
    memory: tuple[Array, Pack] | None = None

    @property
    def positions(self) -> Array:
        return self.pack.positions

    def attend_self(self, layer: SelfAttention, qkv: Array) -> Array:
        return ops.attend(qkv, self.pack, layer.heads, layer.dropout, causal=layer.causal)

    def attend_memory(self, layer: CrossAttention, q: Array) -> Array:
        assert self.memory
        states, pack = self.memory
        return ops.attend(q, self.pack, layer.heads, layer.dropout, memory=(layer.kv(states), pack))
