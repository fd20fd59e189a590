"""Optimizer steps. One pass over a parameter updates its moments, its value and its running average."""

import math

from .functions import share
from .lanes import LANES, Lanes, fill, inline, larger, magnitude, sqrt, total, where
from .memory import Floats, fp32, load, store


@inline
def flushed(x: Lanes) -> Lanes:
    """The moments of an unused embedding decay towards denormal numbers, which are slow."""
    return where(magnitude(x) < 1e-30, 0.0, x)


@inline
def move(weight: Floats, average: Floats, n: int, change: Lanes, shrink: float, blend: float) -> None:
    x = load(weight, n) * shrink - change
    store(weight, n, x)
    store(average, n, load(average, n) + (x - load(average, n)) * blend)


def adam(thread: int, threads: int, size: int, weight: Floats, average: Floats, gradient: Floats,
         first_moment: Floats, second_moment: Floats, gradient_scale: float, penalty: float, beta1: float,
         beta2: float, eps: float, use_maximum: int, second_scale: float, rate: float, shrink: float,
         blend: float) -> None:  # fmt: skip
    weight, average, gradient = fp32(weight), fp32(average), fp32(gradient)
    first_moment, second_moment = fp32(first_moment), fp32(second_moment)
    first, end = share(thread, threads, size)
    for i in range(first, end, LANES):
        n = end - i
        g = load(gradient + i, n) * gradient_scale + load(weight + i, n) * penalty
        m = flushed(load(first_moment + i, n) * beta1 + g * (1 - beta1))
        v = load(second_moment + i, n) * beta2
        v = larger(v, magnitude(g) + eps) if use_maximum else flushed(v + g * g * (1 - beta2))
        store(first_moment + i, n, m)
        store(second_moment + i, n, v)
        move(weight + i, average + i, n, m * rate / (v if use_maximum else sqrt(v * second_scale) + eps), shrink, blend)


def nesterov(thread: int, threads: int, size: int, gradient: Floats, momentum: Floats, gradient_scale: float,
             beta: float, out: Floats) -> None:  # fmt: skip
    first, end = share(thread, threads, size)
    for i in range(first, end, LANES):
        g = load(fp32(gradient) + i, end - i) * gradient_scale
        m = flushed(load(fp32(momentum) + i, end - i) * beta + g)
        store(fp32(momentum) + i, end - i, m)
        store(out + i, end - i, g + m * beta)


def descend(thread: int, threads: int, size: int, weight: Floats, average: Floats, direction: Floats,
            rate: float, shrink: float, blend: float) -> None:  # fmt: skip
    first, end = share(thread, threads, size)
    for i in range(first, end, LANES):
        move(fp32(weight) + i, fp32(average) + i, end - i, load(direction + i, end - i) * rate, shrink, blend)


@inline
def sum_of_squares(x: Floats, size: int) -> float:
    even, odd = fill(0.0), fill(0.0)
    for i in range(0, size, 2 * LANES):
        a, b = load(x + i, size - i), load(x + (i + LANES), size - i - LANES)
        even, odd = even + a * a, odd + b * b
    return total(even + odd)


def add_squares(thread: int, threads: int, size: int, x: Floats, sums: Floats) -> None:
    first, end = share(thread, threads, size)
    sums[thread] += sum_of_squares(x + first, end - first)


def normalise(thread: int, threads: int, matrices: int, size: int, x: Floats) -> None:
    first, end = share(thread, threads, matrices)
    for index in range(first, end):
        matrix = x + index * size
        scale = 1 / (math.sqrt(sum_of_squares(matrix, size)) + 1e-12)
        for i in range(0, size, LANES):
            store(matrix + i, size - i, load(matrix + i, size - i) * scale)


KERNELS = adam, nesterov, descend, add_squares, normalise
