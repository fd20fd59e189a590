"""Rounding a product's operands to int16, which AVX2 multiplies twice as fast as fp32.

Each run of 512 numbers along the depth is scaled to a length of 32,767. By Cauchy-Schwarz no sum of
products can then overflow 32 bits, and the rounding error is about a sixth of bf16's.

A word holds two numbers that are sixteen apart in the depth. For each run, sixteen items make one block of
words: [16, words] for the left side of the product, or [words, 16] for the right.
"""

from loomlet.ops.cpu.blocking import BLOCK_COLUMNS, BLOCK_WORDS, SCRATCH

from .functions import ceil_div, share
from .lanes import LANES, Lanes, as_bits, as_reals, fill, inline, sqrt, total
from .memory import Floats, fp32, given, load, prefetch, store, transpose

SHORT_DEPTH = 2 * BLOCK_WORDS
ROUNDING = 12582912.0  # adding 1.5 · 2^23 leaves a number's nearest integer in the lowest bits


@inline
def short_words(depth: int) -> int:
    return ceil_div(min(depth, SHORT_DEPTH), 2 * LANES) * LANES


@inline
def unit(squares: Lanes) -> Lanes:
    return sqrt(squares + 1e-30) * (1 / 32767)


@inline
def word(low: Lanes, high: Lanes, factor: Lanes) -> Lanes:
    return as_reals((as_bits(low * factor + ROUNDING) & 0xFFFF) ^ (as_bits(high * factor + ROUNDING) << 16))


@inline
def along(x: Floats, stride: int, count: int, depth: int, out: Floats, words: int, units: Floats) -> None:
    """From up to sixteen rows of x[count, depth], as [16, words]."""
    for i in range(LANES):
        row, deep, even, odd = x + i * stride, depth if i < count else 0, fill(0.0), fill(0.0)
        for k in range(0, deep, 2 * LANES):
            low, high = load(row + k, deep - k), load(row + (k + LANES), deep - k - LANES)
            even, odd = even + low * low, odd + high * high
        size = unit(fill(total(even + odd)))
        units[i], factor = total(size) / LANES, 1.0 / size
        for k in range(0, depth, 2 * LANES):
            prefetch(row + (stride + k))
            prefetch(row + (stride + k + LANES))
            low, high = load(row + k, deep - k), load(row + (k + LANES), deep - k - LANES)
            store(out + (i * words + k // 2), LANES, word(low, high, factor))


@inline
def across(x: Floats, step: int, count: int, depth: int, right: int, out: Floats, words: int, units: Floats,
           sums: Floats, summing: bool, spare: Floats) -> None:  # fmt: skip
    """From x[depth, count], in either layout. Its rows are added to `sums` if asked."""
    factors, turned = spare, spare + BLOCK_COLUMNS
    for j in range(0, count, LANES):
        store(factors + j, LANES, 0.0)
    for k in range(0, depth, 4):
        for j in range(0, count, LANES):
            squares, added = load(factors + j, LANES), fill(0.0)
            for i in range(k, k + 4):
                prefetch(x + ((i + 8) * step + j))
                values = load(x + (i * step + j), count - j if i < depth else 0)
                squares, added = squares + values * values, added + values
            store(factors + j, LANES, squares)
            if summing:
                store(sums + j, count - j, load(sums + j, count - j) + added)
    for j in range(0, count, LANES):
        store(units + j, LANES, unit(load(factors + j, LANES)))
        store(factors + j, LANES, 1.0 / load(units + j, LANES))

    for k in range(0, depth, 2 * LANES):
        for i in range(LANES):
            source, to = x + (k + i) * step, out + (k // 2 + i) * LANES if right else turned + i * LANES
            for j in range(0, count, LANES):
                low = load(source + j, count - j if k + i < depth else 0)
                high = load(source + (LANES * step + j), count - j if k + i + LANES < depth else 0)
                store(fp32(to) + j * (words if right else LANES), LANES, word(low, high, load(factors + j, LANES)))
        for j in range(0, 0 if right else count, LANES):
            transpose(turned + j * LANES, LANES, out + (j * words + k // 2), words)


def shorten(thread: int, threads: int, count: int, depth: int, x: Floats, depth_first: int, right: int, out: Floats,
            units: Floats, sums: Floats, scratch: Floats) -> None:  # fmt: skip
    """Round fp32 x[count, depth], or x[depth, count]. `units` is [runs, items]: what an integer 1 stands for."""
    x, out, units, sums, spare = fp32(x), fp32(out), fp32(units), fp32(sums), fp32(scratch) + thread * SCRATCH
    groups, words = ceil_div(count, LANES), short_words(depth)
    first, end = share(thread, threads, groups)
    for item in range(first * LANES, end * LANES, BLOCK_COLUMNS if depth_first else LANES):
        for k in range(0, depth, SHORT_DEPTH):
            at, deep = k // SHORT_DEPTH * groups * LANES + item, min(SHORT_DEPTH, depth - k)
            if depth_first:
                across(x + (k * count + item), count, min(BLOCK_COLUMNS, min(count, end * LANES) - item), deep, right,
                       out + at * words, words, units + at, sums + item, given(sums), spare)  # fmt: skip
                continue
            to = fp32(spare if right else out + at * words)
            along(x + (item * depth + k), depth, count - item, deep, to, words, units + at)
            for j in range(0, short_words(deep) if right else 0, LANES):
                transpose(spare + j, words, out + (at * words + j * LANES), LANES)


KERNELS = (shorten,)
