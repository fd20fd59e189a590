"""A whole linear layer in int8: rotating and rounding the input, the product, the bias and the activation."""

from loomlet.ops.constants import BLOCK
from loomlet.ops.cpu.blocking import INTEGER_BYTES

from .functions import RELU, activate, ceil_div, share
from .integer_tile import PANEL, ROWS, tile
from .lanes import (
    LANES,
    Lanes,
    as_bits,
    as_reals,
    butterflies,
    fill,
    inline,
    larger,
    largest,
    magnitude,
)
from .memory import Floats, fp32, load, store

ROUNDING = 12583040.0  # adding 1.5 · 2^23 + 128 leaves a number's nearest integer, plus 128, in the lowest byte
UPPER_BYTES = 0x74C00000  # cancels what the other bytes of four such numbers add to a word


@inline
def smoothed(x: Floats, factors: Floats, offsets: Floats, at: int, count: int) -> Lanes:
    return butterflies(load(x + at, count - at) * load(factors + at, count - at) + load(offsets + at, count - at))


@inline
def round_row(x: Floats, inputs: int, factors: Floats, offsets: Floats, rotated: Floats, out: Floats) -> float:
    """Rotate a row and round it to bytes, a word from each lane of a block's four vectors. Gives its scale."""
    peaks = fill(1e-20)
    for j in range(0, inputs, BLOCK):
        a, b = smoothed(x, factors, offsets, j, inputs), smoothed(x, factors, offsets, j + 16, inputs)
        c, d = smoothed(x, factors, offsets, j + 32, inputs), smoothed(x, factors, offsets, j + 48, inputs)
        a, b, c, d = a + b, a - b, c + d, c - d
        a, b, c, d = a + c, b + d, a - c, b - d
        store(rotated + j, LANES, a)
        store(rotated + (j + 16), LANES, b)
        store(rotated + (j + 32), LANES, c)
        store(rotated + (j + 48), LANES, d)
        peaks = larger(peaks, larger(larger(magnitude(a), magnitude(b)), larger(magnitude(c), magnitude(d))))
    peak = largest(peaks)
    scale = 127.0 / fill(peak)
    for j in range(0, inputs, BLOCK):
        words = as_bits(fill(0.0)) + UPPER_BYTES
        for byte in range(4):
            words += as_bits(load(rotated + (j + LANES * byte), LANES) * scale + ROUNDING) << 8 * byte
        store(out + j // 4, LANES, as_reals(words))
    return peak / 127


@inline
def finish_tile(results: Floats, height: int, activation: int, out: Floats, out_row: int, count: int) -> None:
    for i in range(height):
        for j in range(0, PANEL, LANES):
            y = load(results + (i * PANEL + j), LANES)
            store(out + (i * out_row + j), count - j, y if activation < 0 else activate(activation, y)[0])


def integer_linear(thread: int, threads: int, rows: int, inputs: int, outputs: int, x: Floats, weight: Floats,
                   starts: Floats, scales: Floats, bias: Floats, factors: Floats, offsets: Floats, activation: int,
                   out: Floats, scratch: Floats, scratch_size: int) -> None:  # fmt: skip
    """Threads share the rows if there are many; otherwise each rounds them all, and takes some outputs."""
    weight, starts, scales, bias = fp32(weight), fp32(starts), fp32(scales), fp32(bias)
    steps = ceil_div(inputs, BLOCK) * LANES
    x_row = steps | LANES  # an odd number of cache lines
    results = fp32(scratch) + thread * scratch_size
    rotated = results + ROWS * PANEL
    rounded = rotated + 4 * steps
    most_rows = max(ROWS, INTEGER_BYTES // (4 * x_row + 4) // ROWS * ROWS)
    row_scales = rounded + most_rows * x_row

    bands = max(1, min(threads, rows // 48))
    while threads % bands:
        bands -= 1
    first_row, end_row = share(thread % bands, bands, rows)
    first_panel, end_panel = share(thread // bands, threads // bands, ceil_div(outputs, PANEL))
    row_tiles = ceil_div(end_row - first_row, ROWS)
    blocks = ceil_div(row_tiles * ROWS, most_rows) if first_panel < end_panel else 0

    for block in range(blocks):
        first_tile, end_tile = share(block, blocks, row_tiles)
        top, tiles = first_row + first_tile * ROWS, end_tile - first_tile
        count, pace = min(tiles * ROWS, end_row - top), ceil_div(64, tiles)
        for i in range(count):
            row = x + (top + i) * inputs
            row_scales[i] = round_row(row, inputs, fp32(factors), fp32(offsets), rotated, rounded + i * x_row)
        for column in range(first_panel * PANEL, end_panel * PANEL, PANEL):
            panel, direct = weight + column * steps, activation < 0 and column + PANEL <= outputs
            for n in range(tiles):
                first, height = n * ROWS, min(ROWS, count - n * ROWS)
                ahead, y = panel + (PANEL * steps + n * steps * pace // 4), out + ((top + first) * outputs + column)
                tile(height, steps, rounded + first * x_row, x_row, panel, ahead, pace, starts + column,
                     row_scales + first, scales + column, bias + column,
                     y if direct else results, outputs if direct else PANEL)  # fmt: skip
                if activation == RELU and column + PANEL <= outputs:  # so cheap that the tests would cost more
                    finish_tile(results, height, RELU, y, outputs, PANEL)
                elif not direct:
                    finish_tile(results, height, activation, y, outputs, outputs - column)


KERNELS = (integer_linear,)
