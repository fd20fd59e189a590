"""Optimizer steps on the CPU. Every tensor is contiguous, and all but the directions are fp32."""

import torch
from torch import Tensor

from loomlet.ops.engines import engine
from loomlet.ops.rules import AdamRule, Move, Tensors

from .launch import launch, threads_for


def adam(weights: Tensors, averages: Tensors, gradients: Tensors, firsts: Tensors, seconds: Tensors, rule: AdamRule,
         move: Move) -> None:  # fmt: skip
    for weight, average, gradient, *moments in zip(weights, averages, gradients, firsts, seconds, strict=True):
        tensors = weight, average, gradient.contiguous(), *moments
        launch("adam", threads_for(weight), weight.numel(), *tensors, *rule, *move)


def nesterov(gradients: Tensors, momenta: Tensors, gradient_scale: float, beta: float, outs: Tensors) -> None:
    for gradient, momentum, out in zip(gradients, momenta, outs, strict=True):
        launch("nesterov", threads_for(out), out.numel(), gradient.contiguous(), momentum, gradient_scale, beta, out)


def descend(weights: Tensors, averages: Tensors, directions: Tensors, move: Move) -> None:
    for weight, average, direction in zip(weights, averages, directions, strict=True):
        launch("descend", threads_for(weight), weight.numel(), weight, average, direction, *move)


def squared_norm(tensors: Tensors) -> float:
    sums = torch.zeros(engine().threads)
    for x in tensors:
        launch("add_squares", threads_for(x), x.numel(), x.contiguous(), sums)
    return float(sums.sum())


def normalise(matrices: Tensor) -> None:
    launch("normalise", engine().threads, len(matrices), matrices[0].numel(), matrices)
