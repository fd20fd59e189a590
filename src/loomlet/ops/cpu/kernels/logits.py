"""The loss of a row of logits, with its gradient."""

import math

from .functions import HIDDEN, exp, share
from .lanes import LANES, Lanes, fill, inline, lane_numbers, larger, largest, total, where
from .memory import Floats, Ints, bf16, fp32, is_bf16, load, store


@inline
def exponentiate(logits: Floats, size: int, weights: Floats) -> tuple[float, float, float]:
    """Fill `weights` with the softmax's numerators. Gives their sum, its true logarithm, and the mean logit."""
    whole = size // LANES * LANES
    rest, inside = load(logits + whole, size - whole), lane_numbers() < size - whole
    peak, logit_sums = where(inside, rest, HIDDEN), rest
    for j in range(0, whole, LANES):
        x = load(logits + j, LANES)
        peak, logit_sums = larger(peak, x), logit_sums + x
    top = largest(peak)
    sums = where(inside, exp(rest - top), 0.0)
    store(weights + whole, LANES, sums)
    for j in range(0, whole, LANES):
        weight = exp(load(logits + j, LANES) - top)
        store(weights + j, LANES, weight)
        sums += weight
    return total(sums), top + math.log(total(sums)), total(logit_sums) / size


@inline
def smoothed_loss(logits: Floats, size: int, label: int, smoothing: float, weights: Floats) -> tuple[float, float]:
    """The loss, and the factor that turns `weights` into probabilities."""
    mass, log_mass, mean = exponentiate(logits, size, weights)
    return log_mass - (1 - smoothing) * total(load(logits + label, 1)) - smoothing * mean, 1 / mass


@inline
def less_target(x: Lanes, j: int, size: int, label: int, smoothing: float) -> Lanes:
    """Take the smoothed one-hot target from the sixteen classes that start at j."""
    return x - where(lane_numbers() + (j - label) < 1, 1 - smoothing + smoothing / size, smoothing / size)


@inline
def fill_losses(thread: int, threads: int, rows: int, size: int, logits: Floats, labels: Ints, smoothing: float,
                consistency: float, losses: Floats, scratch: Floats, scratch_size: int) -> None:  # fmt: skip
    first_weights = fp32(scratch) + thread * scratch_size
    second_weights = first_weights + scratch_size // 2
    twin = rows // 2 if consistency > 0 else 0
    first, end = share(thread, threads, rows - twin)
    for row in range(first, end):
        a, b, label = logits + row * size, logits + (row + twin) * size, labels[row]
        loss, to_p = smoothed_loss(a, size, label, smoothing, first_weights)
        if not twin:
            losses[row] = loss
            for j in range(0, size, LANES):
                store(a + j, size - j, less_target(load(first_weights + j, LANES) * to_p, j, size, label, smoothing))
            continue

        # KL(p‖q) + KL(q‖p) = Σ (p - q) · gap, where the gap is the difference of the logits.
        twin_loss, to_q = smoothed_loss(b, size, label, smoothing, second_weights)
        p_gaps, q_gaps = fill(0.0), fill(0.0)
        for j in range(0, size, LANES):
            gap = load(a + j, size - j) - load(b + j, size - j)
            p_gaps += load(first_weights + j, LANES) * gap
            q_gaps += load(second_weights + j, LANES) * gap
        p_gap, q_gap = total(p_gaps) * to_p, total(q_gaps) * to_q
        losses[row], losses[row + twin] = loss, twin_loss + consistency * (p_gap - q_gap)
        for j in range(0, size, LANES):
            gap = load(a + j, size - j) - load(b + j, size - j)
            p, q = load(first_weights + j, LANES) * to_p, load(second_weights + j, LANES) * to_q
            d_a, d_b = (p + consistency * (p * (gap - p_gap) + p - q), q + consistency * (q * (q_gap - gap) + q - p))
            store(a + j, size - j, less_target(d_a, j, size, label, smoothing))
            store(b + j, size - j, less_target(d_b, j, size, label, smoothing))


def cross_entropy(thread: int, threads: int, rows: int, size: int, logits: Floats, labels: Ints,
                  smoothing: float, consistency: float, losses: Floats, scratch: Floats,
                  scratch_size: int) -> None:  # fmt: skip
    """Fill `losses`, and turn the logits into their gradient. With `consistency`, the halves are twins."""
    rest = labels, smoothing, consistency, losses, scratch, scratch_size
    if is_bf16(logits):  # each precision gets code of its own, with no test in any load
        fill_losses(thread, threads, rows, size, bf16(logits), *rest)
    else:
        fill_losses(thread, threads, rows, size, fp32(logits), *rest)


KERNELS = (cross_entropy,)
