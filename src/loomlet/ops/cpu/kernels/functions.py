"""Element-wise mathematics on vectors, and the sharing of work between threads."""

from loomlet.ops.constants import ACTIVATIONS, MIXERS, ROW_STRIDE

from .lanes import Lanes, as_bits, as_reals, fill, inline, lane_numbers, larger, magnitude, where
from .memory import Floats, given, load

RELU, GELU, GELU_TANH, TANH = (ACTIVATIONS.index(name) for name in ("relu", "gelu", "gelu_tanh", "tanh"))
HIDDEN = -1e30  # a score that gets no weight


@inline
def share(thread: int, threads: int, count: int) -> tuple[int, int]:
    """This thread's run of `count` items. Threads keep the same tokens from kernel to kernel, in cache."""
    return count * thread // threads, count * (thread + 1) // threads


@inline
def ceil_div(count: int, size: int) -> int:
    return (count + size - 1) // size


@inline
def load_if_given(x: Floats, at: int, count: int) -> Lanes:
    """Or else zeros. Even a load of no numbers is slow at address 0."""
    return load(x + at, count) if given(x) else fill(0.0)


@inline
def exp(x: Lanes) -> Lanes:
    """e^x for x <= 0, as 2^n · e^r. It stops at e^-50, so that no slow denormal number follows."""
    x = larger(x, -50.0)
    shifted = x * 1.4426950408889634 + 12583039.0  # 1.5 · 2^23 + 127 leaves n + 127 in the lowest bits
    r = x - (shifted - 12583039.0) * 0.6931471805599453
    series = 1.0 + r * (1.0 + r * (0.4999923 + r * (0.16667114 + r * (0.04189012 + r * 0.00831252))))
    return series * as_reals(as_bits(shifted) << 23)


@inline
def sigmoid(x: Lanes) -> Lanes:
    small = exp(0.0 - magnitude(x))
    return where(x < 0.0, small, 1.0) / (1.0 + small)


@inline
def activate(kind: int, x: Lanes) -> tuple[Lanes, Lanes]:
    """An activation's value and its slope."""
    if kind == RELU:
        return larger(x, 0.0), where(0.0 < x, 1.0, 0.0)  # noqa: SIM300 (vectors have `<` only)
    if kind == GELU:  # Φ by Abramowitz and Stegun, 7.1.26
        t, bell = 1.0 / (1.0 + 0.2316419 * magnitude(x)), exp(-0.5 * x * x)
        tail = bell * t * (0.127414796 + t * (-0.142248368 + t * (0.710706871 + t * (-0.726576014 + t * 0.530702715))))
        gate = where(x < 0.0, tail, 1.0 - tail)
        return x * gate, gate + x * bell * 0.3989422804
    if kind == TANH:
        value = 2.0 * sigmoid(2.0 * x) - 1.0
        return value, 1.0 - value * value
    linear, cubic = (1.5957691216, 0.0713548163) if kind == GELU_TANH else (1.0, 0.0)  # or swish
    gate = sigmoid(x * (linear + cubic * x * x))
    return x * gate, gate + x * gate * (1.0 - gate) * (linear + 3.0 * cubic * x * x)


@inline
def keep(seed: int, rate: float, row: int, column: int) -> Lanes:
    """Dropout's factors for sixteen columns of a row: 0 or 1 / (1 - rate)."""
    bits = (lane_numbers() + (seed + row * ROW_STRIDE + column)) * MIXERS[0]
    bits = (bits ^ (bits >> 15)) * MIXERS[1]
    bits = (bits ^ (bits >> 13)) * MIXERS[2]
    return where(bits < int(rate * 4294967296.0), 0.0, 1.0 / (1.0 - rate))
