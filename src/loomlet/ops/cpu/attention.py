"""Attention on the CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from loomlet.machine import processor
from loomlet.ops.engine import engine
from loomlet.ops.noise import Dropout
from loomlet.packing import Pack, Reach

from .arena import empty
from .blocking import QUERIES
from .launch import launch, threads_for


class Attend(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, pack: Pack, memory: Tensor | None, memory_pack: Pack, heads: int,
                causal: bool, dropout: Dropout) -> Tensor:  # fmt: skip
        x, memory = x.contiguous(), None if memory is None else memory.contiguous()
        ctx.save_for_backward(x, memory)
        ctx.settings = pack, memory_pack, heads, causal, dropout
        out = empty(len(x), x.shape[1] // (3 if memory is None else 1), dtype=x.dtype)
        _attend(x, memory, out, None, None, *ctx.settings)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        x, memory = ctx.saved_tensors
        d_x = empty(*x.shape, dtype=x.dtype)
        d_memory = None if memory is None else empty(*memory.shape, dtype=memory.dtype)
        _attend(x, memory, d_out.contiguous(), d_x, d_memory, *ctx.settings)
        return d_x, None, d_memory, None, None, None, None


def _attend(x: Tensor, memory: Tensor | None, out: Tensor, d_x: Tensor | None, d_memory: Tensor | None,
            pack: Pack, memory_pack: Pack, heads: int, causal: bool, dropout: Dropout) -> None:  # fmt: skip
    width, longest, threads = out.shape[1], memory_pack.longest, engine().threads
    kv, kv_at, d_kv = (x, width, d_x) if memory is None else (memory, 0, d_memory)
    assert len(x) == len(pack.positions) and len(kv) == len(memory_pack.positions)
    assert len(pack.offsets) == len(memory_pack.offsets)
    padded = -(-width // heads // 16) * 16
    scratch = empty(threads, padded * (3 * QUERIES + 5 * longest) + QUERIES * (3 + 2 * longest))
    paired = x.dtype == kv.dtype == torch.bfloat16 and processor().bf16
    launch("attend", threads, len(pack.offsets) - 1, heads, width // heads, causal, paired, *dropout,
           x, x.shape[1], pack.offsets, kv, kv.shape[1], kv_at, memory_pack.offsets,
           out, d_x, d_kv, scratch, scratch.shape[1])  # fmt: skip


def remember(cache: Tensor, slots: Tensor, qkv: Tensor) -> None:
    assert len(slots) == len(qkv) and qkv.is_contiguous() and cache.is_contiguous()
    launch("remember", threads_for(qkv), *qkv.shape, qkv, slots, cache, cache.shape[1])


def attend_cached(q: Tensor, cache: Tensor, reach: Reach, heads: int) -> Tensor:
    assert q.stride(1) == reach.slots.stride(1) == 1 and cache.is_contiguous() and q.dtype == cache.dtype
    out, threads = empty(*q.shape, dtype=q.dtype), engine().threads
    scratch = empty(threads, (heads * (reach.slots.shape[1] + 320) + 2 * q.shape[1]) // 16 * 16)
    launch("attend_cached", threads, len(q), heads, q.shape[1] // heads, q, q.stride(0), cache,
           reach.slots, reach.slots.stride(0), reach.lengths, out, scratch, scratch.shape[1])  # fmt: skip
    return out


attend = Attend.apply
