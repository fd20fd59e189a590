"""The output layer's loss on the CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from loomlet.ops.engines import engine

from .arena import empty
from .launch import launch
from .products import matmul
from .running import probabilities_scratch

MOST_LOGITS = 1 << 24  # held at a time


class OutputLoss(Function):
    """Logits become their own gradient in place, a slice of tokens at a time, so they are never all held."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, labels: Tensor, smoothing: float,
                consistency: float, scale: float, training: bool) -> Tensor:  # fmt: skip
        (size, width), threads, draws = weight.shape, engine().threads, 2 if consistency else 1
        assert len(labels) == len(x) and 0 <= labels.numpy().min() <= labels.numpy().max() < size
        d_x, d_weight, loss = empty(*x.shape, dtype=x.dtype), None, torch.zeros(())
        d_bias = torch.zeros(size) if bias is not None else None
        slices = (t.unflatten(0, (draws, -1)).chunk(1 + len(x) * size // MOST_LOGITS, 1) for t in (x, labels, d_x))
        for states, gold, d_states in zip(*slices, strict=True):
            states, gold = states.flatten(0, 1).contiguous(), gold.flatten().contiguous()
            logits, losses = matmul(states, weight.T, bias=bias), empty(len(gold))
            launch("cross_entropy", threads, *logits.shape, logits, gold, smoothing, consistency, losses,
                   *probabilities_scratch(logits, threads))  # fmt: skip
            loss += losses.sum()
            if training:
                d_states.copy_(matmul(logits, weight, scale=scale).view_as(d_states))
                out = empty(size, width) if d_weight is None else d_weight
                d_weight = matmul(logits.T, states, scale=scale, addend=d_weight, a_sums=d_bias, out=out)
        ctx.gradients = d_x, d_weight, None if d_bias is None else d_bias * scale
        return loss * scale

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None  # as their last owner, autograd need not copy them
        if d_loss != 1:
            gradients = [None if gradient is None else gradient * d_loss for gradient in gradients]
        return *gradients, None, None, None, None, None


def output_loss(
    x: Tensor, weight: Tensor, bias: Tensor | None, labels: Tensor, smoothing: float, consistency: float, scale: float
) -> Tensor:
    return OutputLoss.apply(x, weight, bias, labels, smoothing, consistency, scale, torch.is_grad_enabled())
