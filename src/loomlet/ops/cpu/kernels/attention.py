"""Attention over packed sequences of any length, in memory linear in that length.

Sixteen queries at a time lie across the lanes, so scores are [keys, 16] and the softmax needs no sum
across lanes. The backward pass computes the weights again.
"""

import math

from loomlet.machine import processor

from .functions import HIDDEN, ceil_div, exp, keep, share
from .lanes import LANES, fill, inline, lane_numbers, larger, where
from .memory import Floats, Ints, fp32, given, load, store, transpose
from .tile import make_tile

ROWS = 8 if processor().avx512 else 6
tile = make_tile(ROWS, 1, paired=False)


@inline
def product(rows: int, columns: int, depth: int, a: Floats, a_row: int, a_step: int, b: Floats,
            start: Floats, start_row: int, out: Floats) -> None:  # fmt: skip
    """out[rows, columns] = start + a @ b[depth, columns], all within scratch space."""
    for i in range(0, rows, ROWS):
        for j in range(0, columns, LANES):
            tile(rows - i, depth, a + i * a_row, 4 * a_row, 4 * a_step, b + j, columns,
                 start + (i * start_row + j), start_row, out + (i * columns + j), columns)  # fmt: skip


@inline
def gather(x: Floats, stride: int, rows: int, size: int, scale: float, out: Floats, padded: int) -> None:
    for j in range(0, size, LANES):
        for i in range(rows):
            store(out + (i * padded + j), LANES, load(x + (i * stride + j), size - j) * scale)


@inline
def scatter(x: Floats, padded: int, rows: int, size: int, scale: float, out: Floats, stride: int) -> None:
    for j in range(0, size, LANES):
        for i in range(rows):
            store(out + (i * stride + j), size - j, load(x + (i * padded + j), LANES) * scale)


@inline
def dot_with(x: Floats, rows: int, block: Floats, size: int, padded: int, spare: Floats, zeros: Floats,
             out: Floats) -> None:  # fmt: skip
    """out[rows, 16] = x @ block.T, for a block of sixteen rows."""
    for j in range(0, padded, LANES):
        transpose(block + j, padded, spare + j * LANES, LANES)
    product(rows, LANES, size, x, padded, 1, spare, zeros, 0, out)


@inline
def softmax(scores: Floats, keys: int, first_hidden: int) -> None:
    """Down each lane. Lane i cannot see the keys from `first_hidden + i` on."""
    peak, sums = fill(HIDDEN), fill(0.0)
    for j in range(first_hidden, keys):
        at = scores + j * LANES
        store(at, LANES, where(lane_numbers() < j + 1 - first_hidden, HIDDEN, load(at, LANES)))
    for at in range(0, keys * LANES, LANES):
        peak = larger(peak, load(scores + at, LANES))
    for at in range(0, keys * LANES, LANES):
        x = load(scores + at, LANES)
        weight = where(x < HIDDEN / 2, 0.0, exp(x - peak))
        store(scores + at, LANES, weight)
        sums += weight
    scale = 1.0 / sums
    for at in range(0, keys * LANES, LANES):
        store(scores + at, LANES, load(scores + at, LANES) * scale)


def attend(thread: int, threads: int, sequences: int, heads: int, size: int, causal: int, dropout: float,
           seed: int, q: Floats, q_row: int, q_offsets: Ints, kv: Floats, kv_row: int, kv_at: int,
           kv_offsets: Ints, longest: int, out: Floats, d_q: Floats, d_kv: Floats, scratch: Floats,
           scratch_size: int) -> None:  # fmt: skip
    """Fill `out`; or, if `d_q` is given, read the gradient from `out` and fill `d_q` and `d_kv`."""
    width, padded, scale = heads * size, ceil_div(size, LANES) * LANES, 1 / math.sqrt(size)
    zeros = fp32(scratch) + thread * scratch_size
    queries = zeros + padded
    results, spare, keys = (queries + LANES * padded, queries + 2 * LANES * padded, queries + 3 * LANES * padded)
    values, d_keys, d_values = (keys + longest * padded, keys + 2 * longest * padded, keys + 3 * longest * padded)
    weights = keys + 4 * longest * padded
    d_scores = weights + longest * LANES
    for at in range(0, (1 + 2 * LANES) * padded, LANES):
        store(zeros + at, LANES, 0.0)

    first, end = share(thread, threads, sequences * heads)
    for job in range(first, end):
        sequence, head = job // heads, job % heads
        length = kv_offsets[sequence + 1] - kv_offsets[sequence]
        k_at = kv_offsets[sequence] * kv_row + kv_at + head * size
        gather(kv + k_at, kv_row, length, size, 1.0, keys, padded)
        gather(kv + (k_at + width), kv_row, length, size, 1.0, values, padded)
        for at in range(0, length * padded if given(d_q) else 0, LANES):
            store(d_keys + at, LANES, 0.0)
            store(d_values + at, LANES, 0.0)

        for token in range(q_offsets[sequence], q_offsets[sequence + 1], LANES):
            count, place = min(LANES, q_offsets[sequence + 1] - token), token - q_offsets[sequence]
            seen = place + count if causal else length
            q_at, out_at = token * q_row + head * size, token * width + head * size
            gather(q + q_at, q_row, count, size, scale, queries, padded)
            dot_with(keys, seen, queries, size, padded, spare, zeros, weights)
            softmax(weights, seen, place + 1 if causal else seen)

            if given(d_q):
                gather(out + out_at, width, count, size, 1.0, results, padded)
                dot_with(values, seen, results, size, padded, spare, zeros, d_scores)
                expected = fill(0.0)
                for j in range(seen):
                    d = load(d_scores + j * LANES, LANES) * load(weights + j * LANES, LANES)
                    if dropout > 0:
                        d *= keep(seed, dropout, j * heads + head, token)
                    store(d_scores + j * LANES, LANES, d)
                    expected += d
                for at in range(0, seen * LANES, LANES):
                    store(d_scores + at, LANES, load(d_scores + at, LANES) - load(weights + at, LANES) * expected)
            for j in range(seen if dropout > 0 else 0):
                kept = keep(seed, dropout, j * heads + head, token)
                store(weights + j * LANES, LANES, load(weights + j * LANES, LANES) * kept)

            if given(d_q):
                product(seen, padded, count, weights, LANES, 1, results, d_values, padded, d_values)
                product(seen, padded, count, d_scores, LANES, 1, queries, d_keys, padded, d_keys)
                product(count, padded, seen, d_scores, 1, LANES, keys, zeros, 0, results)
                scatter(results, padded, count, size, scale, d_q + q_at, q_row)
            else:
                product(count, padded, seen, weights, 1, LANES, values, zeros, 0, results)
                scatter(results, padded, count, size, 1.0, out + out_at, width)

        if given(d_q):
            scatter(d_keys, padded, length, size, 1.0, d_kv + k_at, kv_row)
            scatter(d_values, padded, length, size, 1.0, d_kv + (k_at + width), kv_row)


KERNELS = (attend,)
