"""One step of an LSTM's or a GRU's gates. If `d_state` is given, it is the backward pass, which computes them again."""

from .functions import load_if_given, share, sigmoid
from .lanes import LANES, Lanes, inline, larger, magnitude, where
from .memory import Floats, fp32, given, load, store


@inline
def tanh(x: Lanes) -> Lanes:
    return 2.0 * sigmoid(2.0 * x) - 1.0


def lstm(thread: int, threads: int, rows: int, width: int, clip: float, inputs: Floats, hidden: Floats, state: Floats,
         out: Floats, onward: Floats, d_inputs: Floats, d_hidden: Floats, d_state: Floats) -> None:  # fmt: skip
    """In the backward pass, `out` and `onward` hold their gradients."""
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        for j in range(0, width, LANES):
            n, at, i = width - j, row * width + j, 4 * row * width + j
            f, g, o = i + width, i + 2 * width, i + 3 * width
            write = sigmoid(load(inputs + i, n) + load(hidden + i, n))
            hold = sigmoid(load(inputs + f, n) + load(hidden + f, n))
            news = tanh(load(inputs + g, n) + load(hidden + g, n))
            show = sigmoid(load(inputs + o, n) + load(hidden + o, n))
            old = load(fp32(state) + at, n)
            free = hold * old + write * news
            cell = 0.0 - larger(0.0 - larger(free, -clip), -clip)
            shown = tanh(cell)
            if not given(d_state):
                store(out + at, n, show * shown)
                store(fp32(onward) + at, n, cell)
                continue
            d_out = load(out + at, n)
            d = d_out * show * (1.0 - shown * shown) + load_if_given(fp32(onward), at, n)
            d = where(magnitude(free) < clip, d, 0.0)
            store(d_inputs + i, n, d * news * write * (1.0 - write))
            store(d_inputs + f, n, d * old * hold * (1.0 - hold))
            store(d_inputs + g, n, d * write * (1.0 - news * news))
            store(d_inputs + o, n, d_out * shown * show * (1.0 - show))
            store(fp32(d_state) + at, n, d * hold)


def gru(thread: int, threads: int, rows: int, width: int, clip: float, inputs: Floats, hidden: Floats, state: Floats,
        out: Floats, onward: Floats, d_inputs: Floats, d_hidden: Floats, d_state: Floats) -> None:  # fmt: skip
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        for j in range(0, width, LANES):
            n, at, r = width - j, row * width + j, 3 * row * width + j
            z, g = r + width, r + 2 * width
            reset = sigmoid(load(inputs + r, n) + load(hidden + r, n))
            hold = sigmoid(load(inputs + z, n) + load(hidden + z, n))
            recalled, old = load(hidden + g, n), load(fp32(state) + at, n)
            news = tanh(load(inputs + g, n) + reset * recalled)
            if not given(d_state):
                store(out + at, n, news + hold * (old - news))
                store(fp32(onward) + at, n, news + hold * (old - news))
                continue
            d = load(out + at, n) + load_if_given(fp32(onward), at, n)
            d_news = d * (1.0 - hold) * (1.0 - news * news)
            d_reset, d_hold = d_news * recalled * reset * (1.0 - reset), d * (old - news) * hold * (1.0 - hold)
            store(d_inputs + r, n, d_reset)
            store(d_hidden + r, n, d_reset)
            store(d_inputs + z, n, d_hold)
            store(d_hidden + z, n, d_hold)
            store(d_inputs + g, n, d_news)
            store(d_hidden + g, n, d_news * reset)
            store(fp32(d_state) + at, n, d * hold)


KERNELS = lstm, gru
