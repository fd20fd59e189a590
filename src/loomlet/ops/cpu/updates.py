"""Optimizer steps on the CPU. Every tensor is contiguous, and all but the directions are fp32."""

import torch
from torch import Tensor

from loomlet.ops.engine import engine
from loomlet.ops.plain import AdamRule, Move

from .launch import launch, threads_for


def adam(
    weight: Tensor, average: Tensor, gradient: Tensor, first: Tensor, second: Tensor, rule: AdamRule, move: Move
) -> None:
    tensors = weight, average, gradient.contiguous(), first, second
    launch("adam", threads_for(weight), weight.numel(), *tensors, *rule, *move)


def nesterov(gradient: Tensor, momentum: Tensor, gradient_scale: float, beta: float, out: Tensor) -> None:
    threads = threads_for(out)
    launch("nesterov", threads, out.numel(), gradient.contiguous(), momentum, gradient_scale, beta, out)


def descend(weight: Tensor, average: Tensor, direction: Tensor, move: Move) -> None:
    launch("descend", threads_for(weight), weight.numel(), weight, average, direction, *move)


def squared_norm(tensors: list[Tensor]) -> float:
    sums = torch.zeros(engine().threads)
    for x in tensors:
        launch("add_squares", threads_for(x), x.numel(), x.contiguous(), sums)
    return float(sums.sum())


def normalise(matrices: Tensor) -> None:
    launch("normalise", engine().threads, len(matrices), matrices[0].numel(), matrices)
