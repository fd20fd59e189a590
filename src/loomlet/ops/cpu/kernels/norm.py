"""The residual step: dropout, addition and layer normalisation in one pass over each row."""

import math

from numpy import float32

from .functions import keep, share
from .lanes import LANES, fill, inline, lane_numbers, total, where
from .memory import Floats, fp32, given, load, store


@inline
def norm_row(width: int, stream: Floats, branch: Floats, gain: Floats, bias: Floats, eps: float, dropout: float,
             seed: int, summed: Floats, normed: Floats, normed_stream: Floats,
             row: int) -> tuple[float, float32]:  # fmt: skip
    at, sums, squares, per_channel = row * width, fill(0.0), fill(0.0), float32(1 / width)
    for j in range(0, width, LANES):
        x = load(branch + (at + j), width - j)
        if dropout > 0:
            x *= keep(seed, dropout, row, j)
        if given(stream):
            x += load(stream + (at + j), width - j)
        store(summed + (at + j), width - j, x)
        sums += x
    mean = total(sums) * per_channel
    for j in range(0, width, LANES):
        x = load(summed + (at + j), width - j) - mean
        x = x if j + LANES <= width else where(lane_numbers() < width - j, x, 0.0)
        squares += x * x
    scale = float32(1) / math.sqrt(total(squares) * per_channel + float32(eps))
    for j in range(0, width, LANES):
        x = (load(summed + (at + j), width - j) - mean) * scale
        x = x * load(gain + j, width - j) + load(bias + j, width - j)
        store(normed + (at + j), width - j, x)
        if given(normed_stream):
            store(fp32(normed_stream) + (at + j), width - j, x)
    return mean, scale


def add_norm(thread: int, threads: int, rows: int, width: int, stream: Floats, branch: Floats, gain: Floats,
             bias: Floats, eps: float, dropout: float, seed: int, summed: Floats, normed: Floats,
             normed_stream: Floats, moments: Floats) -> None:  # fmt: skip
    """summed = stream + Drop(branch); normed = LN(summed), and in fp32 too if `normed_stream` is given."""
    stream, gain, bias, summed = fp32(stream), fp32(gain), fp32(bias), fp32(summed)
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        moments[2 * row], moments[2 * row + 1] = norm_row(width, stream, branch, gain, bias, eps, dropout, seed,
                                                          summed, normed, normed_stream, row)  # fmt: skip


def add_norm_backward(thread: int, threads: int, rows: int, width: int, summed: Floats, moments: Floats,
                      gain: Floats, dropout: float, seed: int, d_summed: Floats, d_normed: Floats,
                      d_normed_stream: Floats, d_stream: Floats, d_branch: Floats,
                      d_affine: Floats) -> None:  # fmt: skip
    """Each thread adds its rows' gradients of gain and bias to its own part of `d_affine`."""
    summed, gain, d_summed, d_stream = fp32(summed), fp32(gain), fp32(d_summed), fp32(d_stream)
    d_gain = fp32(d_affine) + 2 * width * thread
    d_bias = d_gain + width
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        at, mean, scale = row * width, moments[2 * row], moments[2 * row + 1]
        sums, products = fill(0.0), fill(0.0)
        for j in range(0, width, LANES):
            n = width - j
            d = load(d_normed + (at + j), n) if given(d_normed) else fill(0.0)
            if given(d_normed_stream):
                d += load(fp32(d_normed_stream) + (at + j), n)
            x = (load(summed + (at + j), n) - mean) * scale
            store(d_gain + j, n, load(d_gain + j, n) + d * x)
            store(d_bias + j, n, load(d_bias + j, n) + d)
            d *= load(gain + j, n)
            store(d_stream + (at + j), n, d)
            sums += d
            products += d * x
        d_mean, d_spread = total(sums) / width, total(products) / width
        for j in range(0, width, LANES):
            n = width - j
            x = (load(summed + (at + j), n) - mean) * scale
            d = (load(d_stream + (at + j), n) - d_mean - x * d_spread) * scale
            if given(d_summed):
                d += load(d_summed + (at + j), n)
            store(d_stream + (at + j), n, d)
            if dropout > 0:
                d *= keep(seed, dropout, row, j)
            store(d_branch + (at + j), n, d)


def drop(thread: int, threads: int, rows: int, width: int, x: Floats, dropout: float, seed: int,
         out: Floats) -> None:  # fmt: skip
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        for j in range(0, width, LANES):
            at = row * width + j
            store(out + at, width - j, load(x + at, width - j) * keep(seed, dropout, row, j))


KERNELS = add_norm, add_norm_backward, drop
