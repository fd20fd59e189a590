"""Operations on each token's row alone: embedding, dropout and the residual step."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from loomlet.arrays import dense
from loomlet.ops.dropout import Dropout
from loomlet.ops.engines import engine

from . import running
from .arena import empty
from .launch import launch, threads_for


class Embed(Function):
    @staticmethod
    def forward(ctx: Any, ids: Tensor, table: Tensor, scale: float, onto: Tensor | None) -> Tensor:
        ctx.lookup = ids, scale, len(table)
        return running.embed(ids, table, scale, onto)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (ids, scale, entries), wanted, d_table = ctx.lookup, ctx.needs_input_grad, None
        if wanted[1]:
            d_table = empty(entries, d_out.shape[1])
            launch("embed_backward", engine().threads, *d_out.shape, d_out.contiguous(), ids, scale, entries, d_table)
        return None, d_table, None, d_out if wanted[3] else None


class Drop(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dropout: Dropout) -> Tensor:
        ctx.dropout, out = dropout, empty(*x.shape, dtype=x.dtype)
        launch("drop", threads_for(x), *x.shape, x.contiguous(), *dropout, out)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        return Drop.apply(d_out, ctx.dropout), None


class AddNorm(Function):
    @staticmethod
    def forward(ctx: Any, stream: Tensor | None, branch: Tensor, gain: Tensor, bias: Tensor, eps: float,
                dropout: Dropout, norm_first: bool) -> tuple[Tensor, Tensor]:  # fmt: skip
        kept = list[Tensor]()
        outputs = running.add_norm(stream, branch, gain, bias, eps, dropout, norm_first, kept)
        ctx.save_for_backward(*kept, gain)
        ctx.settings = dropout, norm_first, branch.dtype
        ctx.set_materialize_grads(False)
        return outputs

    @staticmethod
    def backward(ctx: Any, d_onward: Tensor | None, d_normed: Tensor | None) -> tuple[Tensor | None, ...]:
        (summed, moments, gain), (dropout, norm_first, dtype) = ctx.saved_tensors, ctx.settings
        d_summed, d_normed_stream = (dense(d_onward), None) if norm_first else (None, dense(d_onward))
        shape, threads = summed.shape, threads_for(summed)
        d_stream, d_branch, d_affine = (empty(*shape), empty(*shape, dtype=dtype), torch.zeros(threads, 2, shape[1]))
        launch("add_norm_backward", threads, *shape, summed, moments, gain, *dropout,
               d_summed, dense(d_normed), d_normed_stream, d_stream, d_branch, d_affine)  # fmt: skip
        return (d_stream if ctx.needs_input_grad[0] else None, d_branch, *d_affine.sum(0).unbind(), None, None, None)


embed, drop, add_norm = Embed.apply, Drop.apply, AddNorm.apply
