"""What recurrent layers do at each step, on the CPU."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from loomlet.ops.engines import engine

from .arena import empty
from .launch import launch, threads_for
from .products import input_gradient, matmul, weight_gradients

Book = list[tuple[Tensor, Tensor]]  # each step's output gradient and input


class Cell(Function):
    @staticmethod
    def forward(ctx: Any, kind: str, inputs: Tensor, hidden: Tensor, state: Tensor, clip: float) -> tuple[Tensor, ...]:
        given = inputs.contiguous(), hidden.contiguous(), state.contiguous()
        assert inputs.shape == hidden.shape == (len(state), (4 if kind == "lstm" else 3) * state.shape[1])
        assert state.dtype == torch.float32
        out, onward = empty(*state.shape, dtype=engine().dtype), empty(*state.shape)
        launch(kind, threads_for(inputs), *state.shape, clip, *given, out, onward, None, None, None)
        ctx.save_for_backward(*given)
        ctx.settings = kind, clip
        ctx.set_materialize_grads(False)
        return out, onward

    @staticmethod
    def backward(ctx: Any, d_out: Tensor | None, d_onward: Tensor | None) -> tuple[Tensor | None, ...]:
        (inputs, hidden, state), (kind, clip) = ctx.saved_tensors, ctx.settings
        d_inputs, d_state = empty(*inputs.shape, dtype=inputs.dtype), empty(*state.shape)
        d_hidden = d_inputs if kind == "lstm" else empty(*hidden.shape, dtype=hidden.dtype)
        d_out = torch.zeros_like(state) if d_out is None else d_out.contiguous()
        launch(kind, threads_for(inputs), *state.shape, clip, inputs, hidden, state, d_out,
               None if d_onward is None else d_onward.contiguous(), d_inputs, d_hidden, d_state)  # fmt: skip
        return None, d_inputs, d_hidden, d_state, None


class Settle(Function):
    """Stands before a layer's steps, so that its backward pass follows theirs, and makes one product of them all."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, book: Book) -> Tensor:
        ctx.book = book
        ctx.set_materialize_grads(False)
        return torch.zeros(())

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor | None, ...]:
        rows, sides = sum(x.shape[0] for _, x in ctx.book), zip(*ctx.book, strict=True)
        d_out, x = (torch.cat(side, out=empty(rows, side[0].shape[1], dtype=side[0].dtype)) for side in sides)
        ctx.book.clear()
        return *weight_gradients(d_out, x, *ctx.needs_input_grad[:2]), None


class Step(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, _: Tensor, layer: tuple[Tensor, Tensor, str | None, Book]) -> Tensor:
        weight, bias, activation, _book = ctx.layer = layer
        slope = empty(len(x), len(weight), dtype=engine().dtype) if activation else None
        ctx.save_for_backward(x, slope)
        return matmul(x, weight.T, bias=bias, activation=activation, slope=slope)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (x, slope), (weight, _, _, book) = ctx.saved_tensors, ctx.layer
        d_out = (d_out if slope is None else d_out * slope).contiguous()
        book.append((d_out, x))
        return input_gradient(d_out, weight, x, ctx.needs_input_grad[0]), None, None


def repeated(weight: Tensor, bias: Tensor, activation: str | None) -> Callable[[Tensor], Tensor]:
    book: Book = []
    settled, layer = (
        Settle.apply(weight, bias, book),
        (weight.detach().to(engine().dtype), bias.detach(), activation, book),
    )
    return lambda x: Step.apply(x.contiguous(), settled, layer)


cell = Cell.apply
