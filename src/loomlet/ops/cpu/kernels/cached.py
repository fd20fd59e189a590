"""The key-value cache: filling slots, and attention of one query a row over the slots that the row names."""

import math

from .functions import HIDDEN, ceil_div, exp, share
from .lanes import LANES, fill, inline, lane_numbers, larger, largest, total, where
from .memory import Floats, Ints, bf16, fp32, is_bf16, load, prefetch, store, totals


def remember(thread: int, threads: int, rows: int, row_size: int, qkv: Floats, slots: Ints, cache: Floats,
             size: int) -> None:  # fmt: skip
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        x, slot = qkv + ((row + 1) * row_size - size), cache + slots[row] * size
        for j in range(0, size, LANES):
            store(slot + j, size - j, load(x + j, size - j))


@inline
def attend_row(heads: int, size: int, width: int, query: Floats, cache: Floats, slots: Ints, at: int, length: int,
               out: Floats, scratch: Floats) -> None:  # fmt: skip
    """Slots may be anywhere in memory, so each is read once and from end to end, for all the `heads` together."""
    padded, scale = ceil_div(length, LANES) * LANES, 1 / math.sqrt(size)
    products, scores = scratch, scratch + heads * LANES * LANES
    scaled = scores + heads * padded
    for i in range(0, heads * size + LANES, LANES):
        store(scaled + i, LANES, load(query + i, heads * size - i) * scale)

    for block in range(0, length, LANES):
        for j in range(block, min(block + LANES, length)):
            key = cache + slots[at + j] * 2 * width
            later = cache + slots[at + min(j + 4, length - 1)] * 2 * width
            for i in range(0, heads * size, 2 * LANES):
                prefetch(later + i)
                prefetch(key + (width + i))
            for head in range(heads):
                x = fill(0.0)
                for i in range(0, size, LANES):
                    x += load(scaled + (head * size + i), LANES) * load(key + (head * size + i), size - i)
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
        share_of = 1.0 / fill(total(sums))
        for i in range(0, size, 2 * LANES):
            values, low, high = cache + (width + head * size + i), fill(0.0), fill(0.0)
            for j in range(length):
                value = values + slots[at + j] * 2 * width
                low += load(value, size - i) * weights[j]
                high += load(value + LANES, size - i - LANES) * weights[j]
            store(out + (head * size + i), size - i, low * share_of)
            store(out + (head * size + i + LANES), size - i - LANES, high * share_of)


def attend_cached(thread: int, threads: int, rows: int, heads: int, size: int, q: Floats, q_row: int,
                  cache: Floats, slots: Ints, slots_row: int, lengths: Ints, out: Floats, scratch: Floats,
                  scratch_size: int) -> None:  # fmt: skip
    width, scratch = heads * size, fp32(scratch) + thread * scratch_size
    first, end = share(thread, threads, rows * heads)
    for row in range(first // heads, ceil_div(end, heads)):
        skipped = max(first - row * heads, 0)
        count, column = min(end - row * heads, heads) - skipped, skipped * size
        query, result, at = q + (row * q_row + column), out + (row * width + column), row * slots_row
        # The usual cases get code of their own, with no test in any load.
        if is_bf16(cache) and size == 64:
            attend_row(count, 64, width, query, bf16(cache) + column, slots, at, lengths[row], result, scratch)
        elif is_bf16(cache) and size == 32:
            attend_row(count, 32, width, query, bf16(cache) + column, slots, at, lengths[row], result, scratch)
        else:
            attend_row(count, size, width, query, cache + column, slots, at, lengths[row], result, scratch)


KERNELS = remember, attend_cached
