"""Attention on the CPU, with its gradient."""

from typing import Any

from torch import Tensor
from torch.autograd import Function

from loomlet.ops.dropout import Dropout
from loomlet.packing import Pack

from . import running
from .arena import empty


class Attend(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, pack: Pack, memory: Tensor | None, memory_pack: Pack, heads: int,
                causal: bool, dropout: Dropout) -> Tensor:  # fmt: skip
        x, memory = x.contiguous(), None if memory is None else memory.contiguous()
        ctx.save_for_backward(x, memory)
        ctx.settings = pack, memory_pack, heads, causal, dropout
        return running.attend(x, pack, memory, memory_pack, heads, causal, dropout)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        x, memory = ctx.saved_tensors
        d_x = empty(*x.shape, dtype=x.dtype)
        d_memory = None if memory is None else empty(*memory.shape, dtype=memory.dtype)
        running.attend_either_way(x, memory, d_out.contiguous(), d_x, d_memory, *ctx.settings)
        return d_x, None, d_memory, None, None, None, None


attend = Attend.apply
