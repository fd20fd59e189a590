"""The output layer's loss, and the likeliest tokens, on the CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from loomlet.ops.beams import HORIZON, Beams
from loomlet.ops.engine import engine

from .arena import empty
from .launch import launch, threads_for
from .products import matmul

MOST_LOGITS = 1 << 24  # held at a time


def _scratch(threads: int, size: int) -> tuple[Tensor, int]:
    """Room for two rows of probabilities on each thread."""
    words = 2 * (size // 16 + 1) * 16
    return empty(threads, words), words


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
                   *_scratch(threads, size))  # fmt: skip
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


def likeliest(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    assert logits.dtype == torch.float32 and logits.is_contiguous()
    (rows, size), threads = logits.shape, threads_for(logits)
    scores, ids = torch.empty(rows, count), torch.empty(rows, count, dtype=torch.int64)
    launch("likeliest", threads, rows, size, logits, count, scores, ids)
    return scores, ids


def extend_beams(beams: Beams, gains: Tensor, ids: Tensor, priorities: Tensor | None) -> int:
    assert gains.shape == ids.shape and gains.shape[0] == beams.live.stop - beams.live.start
    places = torch.empty(beams.weighed + 1, dtype=torch.int64)
    launch("extend_beams", 1, *ids.shape, gains, ids, priorities, beams.live.start, beams.length, HORIZON, beams.beam,
           beams.weighed, beams.end, *beams.tensors, places)  # fmt: skip
    return places.tolist()[0]


def likelihoods(logits: Tensor, labels: Tensor) -> Tensor:
    assert logits.dtype == torch.float32 and logits.is_contiguous()
    assert len(labels) == len(logits) and 0 <= labels.numpy().min() <= labels.numpy().max() < logits.shape[1]
    out = torch.empty(len(labels))
    launch("likelihoods", threads_for(logits), *logits.shape, logits, labels.contiguous(), out)
    return out


def sample(logits: Tensor, draws: Tensor, temperature: float, top_k: int, top_p: float) -> Tensor:
    assert logits.dtype == torch.float32 and logits.is_contiguous() and len(draws) == len(logits)
    (rows, size), threads = logits.shape, threads_for(logits)
    ids = torch.empty(rows, dtype=torch.int64)
    launch("sample", threads, rows, size, logits, draws, temperature, top_k, top_p, ids, *_scratch(threads, size))
    return ids
