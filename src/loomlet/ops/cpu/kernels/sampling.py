"""What decoding and scoring read off a row of logits: the likeliest tokens, a token's likelihood, or a sample."""

import math

from .functions import HIDDEN, exp, share
from .lanes import (
    LANES,
    Lanes,
    as_bits,
    as_reals,
    fill,
    flag_bits,
    inline,
    lane_numbers,
    larger,
    largest,
    total,
    trailing_zeros,
    where,
)
from .memory import Floats, Ints, fp32, load, prefetch, store


@inline
def load_logits(x: Floats, at: int, size: int) -> Lanes:
    if at + LANES <= size:
        return load(x + at, LANES)
    return where(lane_numbers() < max(size - at, 0), load(x + at, size - at), HIDDEN)


@inline
def four_peaks(x: Floats, at: int, size: int) -> Lanes:
    """The highest in each lane, of four vectors."""
    if at + 4 * LANES <= size:
        a, b, c, d = load(x + at, LANES), load(x + at + 16, LANES), load(x + at + 32, LANES), load(x + at + 48, LANES)
    else:
        a, b = load_logits(x, at, size), load_logits(x, at + 16, size)
        c, d = load_logits(x, at + 32, size), load_logits(x, at + 48, size)
    return larger(larger(a, b), larger(c, d))


@inline
def lane_peaks(x: Floats, size: int) -> Lanes:
    peaks = fill(HIDDEN)
    for j in range(0, size, 4 * LANES):
        peaks = larger(peaks, four_peaks(x, j, size))
    return peaks


@inline
def log_mass(x: Floats, size: int, peak: float) -> float:
    """The logarithm of the softmax's denominator. Meanwhile the next row is fetched."""
    whole = size // LANES * LANES
    sums = exp(load_logits(x, whole, size) - peak)
    for j in range(0, whole - LANES, 2 * LANES):  # for AVX2, LLVM would not unroll it
        for at in j, j + LANES:
            prefetch(x + (size + at))
            sums += exp(load(x + at, LANES) - peak)
    if whole % (2 * LANES):
        sums += exp(load(x + (whole - LANES), LANES) - peak)
    return peak + math.log(total(sums))


def likeliest(thread: int, threads: int, rows: int, size: int, logits: Floats, count: int, scores: Floats,
              ids: Ints) -> None:  # fmt: skip
    """Each row's `count` highest log-probabilities, best first, with their token ids."""
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        x, best, at = fp32(logits) + row * size, fp32(scores) + row * count, row * count
        peaks = lane_peaks(x, size)
        mass = log_mass(x, size, largest(peaks))
        for _ in range(count):  # `count` lanes hold something above the floor, so few others need a look
            peaks = where(peaks < largest(peaks), peaks, -math.inf)
        floor = largest(peaks)
        for i in range(count):
            best[i], ids[at + i] = -math.inf, 0
        for block in range(0, size, 4 * LANES):
            if not flag_bits(floor < four_peaks(x, block, size)):
                continue
            above = 0
            for j in range(0, 4 * LANES, LANES):
                above |= flag_bits(floor < load_logits(x, block + j, size)) << j
            while above:
                j, i = block + trailing_zeros(above), count - 1
                above &= above - 1
                if j < size and x[j] > best[i]:
                    while i > 0 and x[j] > best[i - 1]:
                        best[i], ids[at + i] = best[i - 1], ids[at + i - 1]
                        i -= 1
                    best[i], ids[at + i] = x[j], j
            floor = max(floor, best[count - 1])
        for i in range(count):
            best[i] = best[i] - mass


def likelihoods(thread: int, threads: int, rows: int, size: int, logits: Floats, labels: Ints, out: Floats) -> None:
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        x = fp32(logits) + row * size
        out[row] = x[labels[row]] - log_mass(x, size, largest(lane_peaks(x, size)))


@inline
def held_above(weights: Floats, size: int, least: Lanes, counting: bool) -> float:
    """How many of the weights reach `least`, or their sum."""
    even, odd = fill(0.0), fill(0.0)
    for j in range(0, size, 2 * LANES):
        a, b = load(weights + j, LANES), load(weights + (j + LANES), LANES)
        even += where(a < least, 0.0, fill(1.0) if counting else a)
        odd += where(b < least, 0.0, fill(1.0) if counting else b)
    return total(even + odd)


@inline
def highest_cut(weights: Floats, size: int, needed: float, counting: bool) -> Lanes:
    """The highest weight at which enough is still held. Positive floats sort as their bits do, so no sort is needed."""
    cut = as_bits(fill(0.0))
    for bit in range(29, -1, -1):
        trial = cut + (1 << bit)
        held = held_above(weights, size, as_reals(trial), counting)
        if held >= needed:
            cut = trial
            if held == needed:
                break
    return as_reals(cut)


def sample(thread: int, threads: int, rows: int, size: int, logits: Floats, draws: Floats, temperature: float,
           top_k: int, top_p: float, ids: Ints, scratch: Floats, scratch_size: int) -> None:  # fmt: skip
    weights = fp32(scratch) + thread * scratch_size
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        x = fp32(logits) + row * size
        peak, least = largest(lane_peaks(x, size)), fill(1e-30)
        for j in range(0, size, LANES):
            gap = (load_logits(x, j, size) - peak) * (1 / temperature)
            store(weights + j, LANES, where(gap < -50.0, 0.0, exp(gap)))
            store(weights + (j + LANES), LANES, 0.0)
        if top_k < size:
            least = larger(least, highest_cut(weights, size, top_k, True))
        if top_p < 1:
            least = larger(least, highest_cut(weights, size, top_p * held_above(weights, size, least, False), False))

        left, ids[row] = 1.0 * draws[row] * held_above(weights, size, least, False), 0
        chosen, rest = 0, left
        for block in range(0, size, LANES):
            kept = load(weights + block, LANES)
            mass = total(where(kept < least, 0.0, kept))
            if mass > 0:  # if rounding takes the draw past the end, the last token stands
                chosen, rest, left = block, left, left - mass
                if left < 0:
                    break
        cut = largest(least)
        for j in range(chosen, chosen + LANES):
            if weights[j] >= cut and rest >= 0:
                ids[row], rest = j, rest - weights[j]


KERNELS = likeliest, likelihoods, sample
