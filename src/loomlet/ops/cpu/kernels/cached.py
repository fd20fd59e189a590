"""The key-value cache: filling slots, and attention of one query a row over the slots that the row names."""

import math

from .functions import HIDDEN, ceil_div, exp, share
from .lanes import (
    LANES,
    Lanes,
    as_bits,
    as_reals,
    fill,
    inline,
    interleave_high,
    interleave_low,
    lane_numbers,
    larger,
    largest,
    total,
    where,
)
from .memory import Floats, Ints, bf16, fp32, is_bf16, load, load_pairs, prefetch, store, totals

PAIR = 2 * LANES


def remember(thread: int, threads: int, rows: int, row_size: int, qkv: Floats, slots: Ints, cache: Floats,
             size: int) -> None:  # fmt: skip
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        x, slot = qkv + ((row + 1) * row_size - size), cache + slots[row] * size
        for j in range(0, size, LANES):
            store(slot + j, size - j, load(x + j, size - j))


@inline
def load_two(x: Floats, count: int) -> tuple[Lanes, Lanes]:
    """Up to 32 numbers, split the cheapest way: fp32 in halves, and bf16 into the even ones and the odd ones."""
    if not is_bf16(x):
        return load(x, count), load(x + LANES, count - LANES) if count > LANES else fill(0.0)
    pairs = as_bits(load_pairs(x, count))
    return as_reals(pairs << 16), as_reals(pairs & 0xFFFF0000)


@inline
def store_two(x: Floats, count: int, a: Lanes, b: Lanes) -> None:
    store(x, count, interleave_low(a, b) if is_bf16(x) else a)
    store(x + LANES, count - LANES, interleave_high(a, b) if is_bf16(x) else b)


@inline
def attend_row(heads: int, size: int, width: int, query: Floats, cache: Floats, slots: Ints, at: int, length: int,
               out: Floats, scratch: Floats) -> None:  # fmt: skip
    """Slots may be anywhere in memory, so each key is read from end to end, for all the `heads` together."""
    padded, room = ceil_div(length, LANES) * LANES, ceil_div(size, PAIR) * PAIR
    products, scores = scratch, scratch + heads * LANES * LANES
    scaled = scores + heads * padded
    for head in range(heads):
        for i in range(0, size, PAIR):
            a, b = load_two(query + (head * size + i), size - i)
            store_two(scaled + (head * room + i), PAIR, a * (1 / math.sqrt(size)), b * (1 / math.sqrt(size)))

    for block in range(0, length, LANES):
        for j in range(block, min(block + LANES, length)):
            key = cache + slots[at + j] * 2 * width
            later = cache + slots[at + min(j + 4, length - 1)] * 2 * width
            for head in range(heads):
                x = fill(0.0)
                for i in range(0, size, PAIR):
                    prefetch(later + (head * size + i))
                    prefetch(key + (width + head * size + i))
                    a, b = load_two(key + (head * size + i), size - i)
                    p, q = load_two(scaled + (head * room + i), PAIR)
                    x += a * p
                    x += b * q
                store(products + (head * LANES + j - block) * LANES, LANES, x)
        for head in range(heads):
            x = where(lane_numbers() < length - block, totals(products + head * LANES * LANES), HIDDEN)
            store(scores + (head * padded + block), LANES, x)

    for head in range(heads):
        weights, peaks, sums = scores + head * padded, fill(HIDDEN), fill(0.0)
        for j in range(0, length, LANES):
            peaks = larger(peaks, load(weights + j, LANES))
        peak = largest(peaks)
        for j in range(0, length, LANES):
            x = exp(load(weights + j, LANES) - peak)
            store(weights + j, LANES, x)
            sums += x
        products[head] = 1 / total(sums)

    for head in range(heads):
        weights = scores + head * padded
        for i in range(0, size, 2 * PAIR):
            values, a, b, c, d = cache + (width + head * size + i), fill(0.0), fill(0.0), fill(0.0), fill(0.0)
            for j in range(length):
                p, q = load_two(values + slots[at + j] * 2 * width, size - i)
                a, b = a + p * weights[j], b + q * weights[j]
                if size - i > PAIR:
                    p, q = load_two(values + (slots[at + j] * 2 * width + PAIR), size - i - PAIR)
                    c, d = c + p * weights[j], d + q * weights[j]
            store_two(out + (head * size + i), size - i, a * products[head], b * products[head])
            if size - i > PAIR:
                store_two(out + (head * size + i + PAIR), size - i - PAIR, c * products[head], d * products[head])


def attend_cached(thread: int, threads: int, rows: int, heads: int, size: int, q: Floats, q_row: int,
                  cache: Floats, slots: Ints, slots_row: int, lengths: Ints, out: Floats, scratch: Floats,
                  scratch_size: int) -> None:  # fmt: skip
    width, scratch = heads * size, fp32(scratch) + thread * scratch_size
    first, end = share(thread, threads, rows * heads)
    for row in range(first // heads, ceil_div(end, heads)):
        skipped = max(first - row * heads, 0)
        count, column = min(end - row * heads, heads) - skipped, skipped * size
        query, result = q + (row * q_row + column), out + (row * width + column)
        keys, at = cache + column, row * slots_row
        # The usual cases get code of their own, with no test in any load.
        if is_bf16(cache) and size == 64:
            attend_row(count, 64, width, bf16(query), bf16(keys), slots, at, lengths[row], bf16(result), scratch)
        elif is_bf16(cache) and size == 32:
            attend_row(count, 32, width, bf16(query), bf16(keys), slots, at, lengths[row], bf16(result), scratch)
        elif is_bf16(cache) and size == 16:
            attend_row(count, 16, width, bf16(query), bf16(keys), slots, at, lengths[row], bf16(result), scratch)
        elif is_bf16(cache):
            attend_row(count, size, width, bf16(query), bf16(keys), slots, at, lengths[row], bf16(result), scratch)
        else:
            attend_row(count, size, width, fp32(query), fp32(keys), slots, at, lengths[row], fp32(result), scratch)


KERNELS = remember, attend_cached
