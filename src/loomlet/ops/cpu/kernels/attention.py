"""Attention over packed sequences of any length, in memory linear in that length.

A block of queries lies across the lanes, so scores are [keys, queries] and the softmax needs no sum across lanes.
The backward pass computes the weights again. If `paired`, the products take bf16 two to a word.
"""

import math

from loomlet.machine import processor
from loomlet.ops.cpu.blocking import QUERIES

from .functions import HIDDEN, ceil_div, exp, keep, share
from .lanes import LANES, Lanes, as_bits, as_reals, fill, inline, lane_numbers, larger, where
from .memory import Floats, Ints, bf16, fp32, given, load, load_pairs, store, transpose
from .tile import make_tile

CAN_PAIR = processor().bf16  # as a constant, it spares other processors the code for pairs
WIDEST, ROWS = (4, 8) if processor().avx512 else (1, 6)  # a tile's vectors, and its rows if it has fewer than four
(single_1, single_2, single_3, single_4), (paired_1, paired_2, paired_3, paired_4) = (
    [make_tile(6 if vectors == 4 else ROWS, min(vectors, WIDEST), paired) for vectors in (1, 2, 3, 4)]
    for paired in (False, CAN_PAIR)
)


@inline
def product(paired: bool, rows: int, columns: int, words: int, a: Floats, a_row: int, a_step: int, b: Floats,
            start: Floats, start_row: int, out: Floats) -> None:  # fmt: skip
    """out[rows, columns] = start + a @ b[words, columns], all within scratch space."""
    for j in range(0, columns, WIDEST * LANES):
        vectors = min(WIDEST, (columns - j) // LANES)
        for i in range(0, rows, 6 if vectors == 4 else ROWS):
            args = (rows - i, words, fp32(a) + i * a_row, 4 * a_row, 4 * a_step, fp32(b) + j, columns,
                    fp32(start) + (i * start_row + j), start_row, fp32(out) + (i * columns + j), columns)  # fmt: skip
            if vectors == 1:
                paired_1(*args) if paired else single_1(*args)
            elif vectors == 2:
                paired_2(*args) if paired else single_2(*args)
            elif vectors == 3:
                paired_3(*args) if paired else single_3(*args)
            else:
                paired_4(*args) if paired else single_4(*args)


@inline
def pair_up(low: Lanes, high: Lanes) -> Lanes:
    """Two vectors as bf16, side by side in each lane."""
    return as_reals((as_bits(low) + 0x8000 >> 16) ^ (as_bits(high) + 0x8000 & 0xFFFF0000))


@inline
def gather(paired: bool, x: Floats, stride: int, rows: int, size: int, out: Floats, padded: int) -> None:
    """Copy rows to scratch space, as fp32 or as words of two neighbours."""
    for i in range(rows):
        for j in range(0, size, 2 * LANES if paired else LANES):
            values = load_pairs(x + (i * stride + j), size - j) if paired else load(x + (i * stride + j), size - j)
            store(fp32(out) + (i * padded + (j // 2 if paired else j)), LANES, values)


@inline
def gather_right(paired: bool, x: Floats, stride: int, rows: int, size: int, out: Floats, padded: int) -> None:
    """The same for the right side of a product, where a word is of two neighbouring rows."""
    gather(False, x, stride, 0 if paired else rows, size, out, padded)
    for i in range(0, rows if paired else 0, 2):
        for j in range(0, size, LANES):
            second = load(x + ((i + 1) * stride + j), size - j if i + 1 < rows else 0)
            store(fp32(out) + (i // 2 * padded + j), LANES, pair_up(load(x + (i * stride + j), size - j), second))


@inline
def scatter(x: Floats, padded: int, rows: int, size: int, scales: Floats, step: int, out: Floats, stride: int) -> None:
    for i in range(rows):
        scale = scales[i * step]
        for j in range(0, size, LANES):
            store(out + (i * stride + j), size - j, load(x + (i * padded + j), LANES) * scale)


@inline
def dot_with(paired: bool, x: Floats, rows: int, block: Floats, stride: int, count: int, size: int, spare: Floats,
             zeros: Floats, out: Floats) -> None:  # fmt: skip
    """out[rows, lanes] = x @ block.T, for gathered rows `x` and `count` rows of a block where it lies."""
    words, lanes = ceil_div(size, 2) if paired else size, ceil_div(count, LANES) * LANES
    padded, spare = ceil_div(words, LANES) * LANES, fp32(spare)
    for i in range(0, count, LANES):
        for at in range(min(LANES, count - i) * padded, LANES * padded, LANES):
            store(spare + at, LANES, 0.0)
        gather(paired, block + i * stride, stride, min(LANES, count - i), size, spare, padded)
        for j in range(0, padded, LANES):
            transpose(spare + j, padded, spare + (LANES * padded + j * lanes + i), lanes)
    product(paired, rows, lanes, words, x, padded, 1, spare + LANES * padded, zeros, 0, out)


@inline
def add_weighted(paired: bool, weights: Floats, keys: int, lanes: int, x: Floats, stride: int, count: int, size: int,
                 spare: Floats, halved: Floats, sums: Floats) -> None:  # fmt: skip
    """sums[keys] += weights[keys, count] @ x, for `count` rows where they lie. `halved` is scratch space."""
    padded = ceil_div(size, LANES) * LANES
    gather_right(paired, x, stride, count, size, spare, padded)
    for at in range(0, keys * lanes if paired else 0, LANES):
        store(bf16(halved) + at, LANES, load(fp32(weights) + at, LANES))
    words, left, left_row = (ceil_div(count, 2), halved, lanes // 2) if paired else (count, weights, lanes)
    product(paired, keys, padded, words, left, left_row, 1, spare, sums, padded, sums)


@inline
def exponentiate(scores: Floats, lanes: int, keys: int, first_hidden: int, scale: float) -> Lanes:
    """The softmax's numerators down sixteen lanes, and their sums. Lane i sees no key from `first_hidden + i` on."""
    even, odd, sums, open_keys = fill(HIDDEN), fill(HIDDEN), fill(0.0), min(first_hidden, keys)
    for j in range(0, open_keys, 2):
        even = larger(even, load(scores + j * lanes, LANES))
        odd = larger(odd, load(scores + min(j + 1, open_keys - 1) * lanes, LANES))
    for j in range(open_keys, keys):
        even = larger(even, where(lane_numbers() < j + 1 - first_hidden, HIDDEN, load(scores + j * lanes, LANES)))
    peak = larger(even, odd)
    for j in range(keys):
        weight = exp((load(scores + j * lanes, LANES) - peak) * scale)
        if j >= open_keys:
            weight = where(lane_numbers() < j + 1 - first_hidden, 0.0, weight)
        store(scores + j * lanes, LANES, weight)
        sums += weight
    return sums


@inline
def score_gradients(weights: Floats, d_scores: Floats, lanes: int, keys: int, shares: Lanes, scale: float,
                    dropout: float, seed: int, head: int, heads: int, token: int) -> None:  # fmt: skip
    """Turn sixteen lanes of the weights' gradients into the scores', and the numerators into the weights."""
    expected = fill(0.0)
    for j in range(keys):
        weight = load(weights + j * lanes, LANES) * shares
        d = load(d_scores + j * lanes, LANES) * weight
        if dropout > 0:
            d *= keep(seed, dropout, j * heads + head, token)
        store(weights + j * lanes, LANES, weight)
        store(d_scores + j * lanes, LANES, d)
        expected += d
    for at in range(0, keys * lanes, lanes):
        store(d_scores + at, LANES, (load(d_scores + at, LANES) - load(weights + at, LANES) * expected) * scale)


def attend(thread: int, threads: int, sequences: int, heads: int, size: int, causal: int, pairing: int,
           dropout: float, seed: int, q: Floats, q_row: int, q_offsets: Ints, kv: Floats, kv_row: int, kv_at: int,
           kv_offsets: Ints, out: Floats, d_q: Floats, d_kv: Floats, scratch: Floats,
           scratch_size: int) -> None:  # fmt: skip
    """Fill `out`; or, if `d_q` is given, read the gradient from `out` and fill `d_q` and `d_kv`."""
    width, padded, scale = heads * size, ceil_div(size, LANES) * LANES, 1 / math.sqrt(size)
    paired = CAN_PAIR and pairing > 0
    gathered = ceil_div(size, 2 * LANES) * LANES if paired else padded
    zeros = fp32(scratch) + thread * scratch_size
    shares = zeros + max(padded, QUERIES)
    one, results = shares + QUERIES, shares + (QUERIES + LANES)
    spare = results + QUERIES * padded
    keys = spare + (QUERIES + LANES) * padded
    for at in range(0, max(padded, QUERIES), LANES):
        store(zeros + at, LANES, 0.0)
    one[0] = 1.0

    first, end = share(thread, threads, sequences * heads)
    for job in range(first, end):
        sequence, head = job // heads, job % heads
        length = kv_offsets[sequence + 1] - kv_offsets[sequence]
        values, weights = keys + length * padded, keys + 2 * length * padded
        d_scores, right = weights + length * QUERIES, weights + 2 * length * QUERIES
        d_keys, d_values = right + length * padded, right + 2 * length * padded
        k_at = kv_offsets[sequence] * kv_row + kv_at + head * size
        gather(paired, kv + k_at, kv_row, length, size, keys, gathered)
        gather_right(paired, kv + (k_at if given(d_q) else k_at + width), kv_row, length, size,
                     right if given(d_q) else values, padded)  # fmt: skip
        if given(d_q):
            gather(paired, kv + (k_at + width), kv_row, length, size, values, gathered)
            for at in range(0, 2 * length * padded, LANES):
                store(d_keys + at, LANES, 0.0)

        for token in range(q_offsets[sequence], q_offsets[sequence + 1], QUERIES):
            count, place = min(QUERIES, q_offsets[sequence + 1] - token), token - q_offsets[sequence]
            seen, lanes = place + count if causal else length, ceil_div(count, LANES) * LANES
            q_at, out_at = token * q_row + head * size, token * width + head * size
            dot_with(paired, keys, seen, q + q_at, q_row, count, size, spare, zeros, weights)
            if given(d_q):
                dot_with(paired, values, seen, out + out_at, width, count, size, spare, zeros, d_scores)
            for i in range(0, lanes, LANES):
                inverse = 1.0 / exponentiate(weights + i, lanes, seen, place + i + 1 if causal else seen, scale)
                store(shares + i, LANES, inverse)
                if given(d_q):
                    score_gradients(weights + i, d_scores + i, lanes, seen, inverse, scale,
                                    dropout, seed, head, heads, token + i)  # fmt: skip
                for j in range(seen if dropout > 0 else 0):
                    kept = keep(seed, dropout, j * heads + head, token + i)
                    store(weights + (j * lanes + i), LANES, load(weights + (j * lanes + i), LANES) * kept)

            if given(d_q):
                add_weighted(paired, weights, seen, lanes, out + out_at, width, count, size, spare, weights, d_values)
                add_weighted(paired, d_scores, seen, lanes, q + q_at, q_row, count, size, spare, weights, d_keys)
            mix, words = d_scores if given(d_q) else weights, ceil_div(seen, 2) if paired else seen
            for j in range(0, seen if paired else 0, 2):
                for i in range(j * lanes, (j + 1) * lanes, LANES):
                    second = load(fp32(mix) + (i + lanes), LANES) if j + 1 < seen else fill(0.0)
                    store(fp32(mix) + (i - j // 2 * lanes), LANES, pair_up(load(fp32(mix) + i, LANES), second))
            product(paired, count, padded, words, mix, 1, lanes, right if given(d_q) else values, zeros, 0, results)
            if given(d_q):
                scatter(results, padded, count, size, one, 0, d_q + q_at, q_row)
            else:
                scatter(results, padded, count, size, shares, 1, out + out_at, width)

        if given(d_q):
            scatter(d_keys, padded, length, size, one, 0, d_kv + k_at, kv_row)
            scatter(d_values, padded, length, size, one, 0, d_kv + (k_at + width), kv_row)


KERNELS = (attend,)
