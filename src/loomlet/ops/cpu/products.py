"""Matrix products on the CPU, and the layers made of them."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from loomlet.machine import processor
from loomlet.ops import plain
from loomlet.ops.constants import activation_number
from loomlet.ops.dropout import NO_DROPOUT, Dropout
from loomlet.ops.engines import engine
from loomlet.ops.quantised import Quantised

from .arena import empty
from .blocking import BLOCK_WORDS, SCRATCH
from .launch import launch

WORTH_SHARING = 1 << 18  # multiply-adds
WORTH_SHORTENING = 96  # columns and depth, below which rounding to int16 costs more than it saves


def matmul(
    a: Tensor,
    b: Tensor,
    *,
    bias: Tensor | None = None,
    scale: float = 1.0,
    addend: Tensor | None = None,
    addend_scale: float = 1.0,
    factor: Tensor | None = None,
    activation: str | None = None,
    dropout: Dropout = NO_DROPOUT,
    slope: Tensor | None = None,
    a_sums: Tensor | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`a @ b + bias`, for matrices or stacks of them, each contiguous or transposed. Then one of:

    - `scale` · that + `addend_scale` · `addend`;
    - that ⊙ `factor`; or, if `activation` is given too, `scale` · that wherever `factor` is positive;
    - Drop(`activation`(that)), with the derivative left in `slope`.

    The row sums of `a`, which must then be transposed, are added to `a_sums`.
    """
    now = engine()
    *stack, rows, depth = a.shape
    batches, columns = stack[0] if stack else 1, b.shape[-1]
    assert b.shape[-2] == depth
    if out is None:
        out = empty(*stack, rows, columns, dtype=now.dtype)
    kind = activation_number(activation)
    ending = scale, addend, addend_scale, factor, kind, slope, *dropout
    threads = now.threads if batches * rows * columns * depth > WORTH_SHARING else 1

    if now.products == "library":
        left, right, sums = a.to(now.dtype), b.to(now.dtype), empty(*out.shape, dtype=now.dtype)
        if bias is None:
            torch.matmul(left, right, out=sums)
        else:
            torch.addmm(bias.to(now.dtype), left, right, out=sums)
        if a_sums is not None:
            a_sums += a.sum(-1, dtype=torch.float32)
        launch("finish", threads, batches * rows, columns, sums, out, *ending)
        return out

    scratch, a_across, b_across = (
        empty(threads, SCRATCH),
        a_sums is not None or not a.is_contiguous(),
        b.is_contiguous(),
    )
    if now.int16 and not stack and min(columns, depth) >= WORTH_SHORTENING:
        a, a_units = _shortened(a, a_across, False, a_sums, scratch)
        b, b_units = _shortened(b.T, b_across, True, None, scratch)
        launch("multiply", threads, 1, rows, columns, depth, 2, a, a_units.shape[1], 0, 0, b, b_units.shape[1], 0, 0,
               out, bias, None, *ending, a_units, b_units, scratch)  # fmt: skip
        return out

    per_word = 2 if now.bf16 and processor().bf16 else 1
    a_strides = rows * depth, *((1, rows) if a_across else (depth, 1))
    b_strides = depth * columns, *((columns, 1) if b_across else (1, depth))
    sizes = batches, rows, columns, depth, per_word
    launch("multiply", threads, *sizes, a, *a_strides, b, *b_strides, out, bias, a_sums, *ending, None, None, scratch)
    return out


def _shortened(x: Tensor, across: bool, right: bool, sums: Tensor | None, scratch: Tensor) -> tuple[Tensor, Tensor]:
    """[items, depth] in int16, and the units of each run."""
    assert x.dtype == torch.float32
    (count, depth), run = x.shape, 2 * BLOCK_WORDS
    units = empty(-(-depth // run), -(-count // 16) * 16)
    words = empty(*units.shape, -(-min(depth, run) // 32) * 16)
    launch("shorten", len(scratch), count, depth, x, across, right, words, units, sums, scratch)
    return words, units


def weight_gradients(d_out: Tensor, x: Tensor, weight: bool, bias: bool) -> tuple[Tensor | None, Tensor | None]:
    """The fp32 gradients of a linear layer's weight and bias, as far as they are wanted."""
    if not weight and not bias:
        return None, None
    d_bias = torch.zeros(d_out.shape[1]) if bias else None
    return matmul(d_out.T, x, a_sums=d_bias, out=empty(d_out.shape[1], x.shape[1])), d_bias


def input_gradient(d_out: Tensor, weight: Tensor, x: Tensor, wanted: bool) -> Tensor | None:
    return matmul(d_out, weight, out=empty(*x.shape, dtype=x.dtype)) if wanted else None


class Linear(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype,
                activation: str | None) -> Tensor:  # fmt: skip
        out = empty(len(x), len(weight), dtype=dtype)
        slope = empty(*out.shape, dtype=dtype) if activation and any(ctx.needs_input_grad) else None
        ctx.save_for_backward(x, weight, slope)
        return matmul(x, weight.T, bias=bias, activation=activation, slope=slope, out=out)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, slope), wanted = ctx.saved_tensors, ctx.needs_input_grad
        d_out = (d_out if slope is None else d_out * slope).contiguous()
        return input_gradient(d_out, weight, x, wanted[0]), *weight_gradients(d_out, x, *wanted[1:3]), None, None


class FeedForward(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, up: Tensor, up_bias: Tensor, down: Tensor, down_bias: Tensor,
                activation: str, dropout: Dropout, training: bool) -> Tensor:  # fmt: skip
        slope = empty(len(x), len(up), dtype=engine().dtype) if training and activation != "relu" else None
        hidden = matmul(x, up.T, bias=up_bias, activation=activation, dropout=dropout, slope=slope)
        ctx.save_for_backward(x, up, down, hidden, slope)
        ctx.dropout = dropout
        return matmul(hidden, down.T, bias=down_bias)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (x, up, down, hidden, slope), wanted, d_out = (ctx.saved_tensors, ctx.needs_input_grad, d_out.contiguous())
        d_down = weight_gradients(d_out, hidden, *wanted[3:5])
        if slope is None:  # ReLU's slope shows in its output
            d_hidden = matmul(d_out, down, factor=hidden, activation="relu", scale=1 / (1 - ctx.dropout.rate))
        else:
            d_hidden = matmul(d_out, down, factor=slope)
        d_up = weight_gradients(d_hidden, x, *wanted[1:3])
        return input_gradient(d_hidden, up, x, wanted[0]), *d_up, *d_down, None, None, None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, fp32: bool, activation: str | None) -> Tensor:
    return Linear.apply(x.contiguous(), weight, bias, torch.float32 if fp32 else engine().dtype, activation)


def feed_forward(
    x: Tensor, up: Tensor, up_bias: Tensor, down: Tensor, down_bias: Tensor, activation: str, dropout: Dropout
) -> Tensor:
    training = torch.is_grad_enabled()
    return FeedForward.apply(x.contiguous(), up, up_bias, down, down_bias, activation, dropout, training)


def integer_linear(x: Tensor, layer: Quantised, fp32: bool, activation: str | None) -> Tensor:
    """Where there are no tiles. PyTorch's activations would round the end of a tensor differently from the rest."""
    shape, kind = (len(x), layer.outputs), activation_number(activation)
    sums = empty(*shape).copy_(plain.integer_linear(x, layer, True, None))
    out = empty(*shape, dtype=torch.float32 if fp32 else engine().dtype)
    launch("finish", engine().threads, *shape, sums, out, 1.0, None, 0.0, None, kind, None, *NO_DROPOUT)
    return out


def add_product(addend: Tensor | None, addend_scale: float, a: Tensor, b: Tensor, scale: float) -> Tensor:
    return matmul(a, b, scale=scale, addend=addend, addend_scale=addend_scale)
