"""Matrix products of any layout, with the bias, activation and dropout applied while the sums are hot."""

from loomlet.machine import processor
from loomlet.ops.cpu import blocking
from loomlet.ops.cpu.blocking import BLOCK_COLUMNS, BLOCK_ROWS, BLOCK_WORDS, PACKED_ROWS

from .functions import activate, ceil_div, keep, load_if_given, share
from .lanes import LANES, as_reals, inline, where
from .memory import Floats, fp32, given, is_bf16, load, load_halves, load_pairs, prefetch, store, transpose
from .shortening import short_words
from .tile import make_tile

# 24 of AVX-512's 32 registers hold sums, or 12 of AVX2's 16.
ROWS, VECTORS = 6, 4 if processor().avx512 else 1
PANEL = VECTORS * LANES
single_tile = make_tile(ROWS, VECTORS, paired=False)
paired_tile = make_tile(ROWS, VECTORS, paired=processor().bf16)
SHORT = processor().int16
short_tile = make_tile(ROWS, VECTORS, paired=False, short=True)


@inline
def pack_across(x: Floats, step: int, count: int, depth: int, per_word: int, out: Floats, panel: int,
                sums: Floats, summing: bool) -> None:  # fmt: skip
    """Lay x[depth, count] out as words [panels, depth, panel], and add its rows to `sums` if asked."""
    words = ceil_div(depth, per_word)
    for word in range(words):
        row, lane, at = x + word * per_word * step, 0, out + word * panel
        paired_row = count if word * 2 + 1 < depth else 0
        for i in range(0, count, LANES):
            prefetch(row + (16 * step + i))
            if per_word == 2:
                prefetch(row + (17 * step + i))
                low = load_halves(row + i, count - i)
                high = load_halves(row + (step + i), paired_row - i) << 16
                values, addend = as_reals(low ^ high), as_reals(low << 16) + as_reals(high)
            else:
                values = addend = load(row + i, count - i)
            store(at + lane, LANES, values)
            if summing:
                store(sums + i, count - i, load(sums + i, count - i) + addend)
            lane += LANES
            if lane == panel:
                lane, at = 0, at + (words + LANES) * panel


@inline
def pack_along(x: Floats, stride: int, count: int, depth: int, per_word: int, out: Floats, panel: int,
               spare: Floats) -> None:  # fmt: skip
    """The same from x[count, depth]."""
    words = ceil_div(depth, per_word)
    for i in range(0, count, LANES):
        at = out + (i // panel * (words + LANES) * panel + i % panel)
        for word in range(0, words, LANES):
            for lane in range(LANES):
                row = x + ((i + lane) * stride + word * per_word)
                left = depth - word * per_word if i + lane < count else 0
                prefetch(row + LANES * stride)
                prefetch(row + (LANES * stride + LANES))
                store(spare + lane * LANES, LANES, load_pairs(row, left) if per_word == 2 else load(row, left))
            transpose(spare, LANES, at + word * panel, panel)


@inline
def fetch_tile(x: Floats, stride: int) -> None:
    for i in range(ROWS):
        for j in range(0, PANEL, 2 * LANES):
            prefetch(x + (i * stride + j))


@inline
def finish_row(sums: Floats, count: int, out: Floats, at: int, row: int, column: int, scale: float,
               addend: Floats, addend_scale: float, factor: Floats, activation: int, slope: Floats,
               dropout: float, seed: int) -> None:  # fmt: skip
    """What follows a product. `addend`, `factor` and `slope` are laid out as `out` is."""
    if given(factor):
        for j in range(0, count, LANES):
            x, by = load(sums + j, LANES), load(factor + (at + j), count - j)
            store(out + (at + j), count - j, x * by if activation < 0 else where(by < 1e-38, 0.0, x * scale))
    elif activation >= 0:
        for j in range(0, count, LANES):
            x, gradient = activate(activation, load(sums + j, LANES))
            if dropout > 0:
                kept = keep(seed, dropout, row, column + j)
                x, gradient = x * kept, gradient * kept
            store(out + (at + j), count - j, x)
            if given(slope):
                store(slope + (at + j), count - j, gradient)
    else:
        for j in range(0, count, LANES):
            x = load(sums + j, LANES) * scale
            if given(addend):
                x += load(addend + (at + j), count - j) * addend_scale
            store(out + (at + j), count - j, x)


def multiply(thread: int, threads: int, batches: int, rows: int, columns: int, depth: int, per_word: int,
             a: Floats, a_batch: int, a_row: int, a_step: int, b: Floats, b_batch: int, b_step: int,
             b_column: int, out: Floats, bias: Floats, a_sums: Floats, scale: float, addend: Floats,
             addend_scale: float, factor: Floats, activation: int, slope: Floats, dropout: float, seed: int,
             a_units: Floats, b_units: Floats, scratch: Floats) -> None:  # fmt: skip
    """out = finish(a @ b + bias). Each sum runs in one order, whatever the threads and the other rows.

    With units, both sides are as `shorten` leaves them, and their batch strides count their padded items.
    """
    right = fp32(scratch) + thread * blocking.SCRATCH
    left, held = right + blocking.LEFT_AT, right + blocking.SUMS_AT
    start, spare = right + blocking.START_AT, right + blocking.SPARE_AT
    block_depth = BLOCK_WORDS * per_word
    short = SHORT and given(a_units)
    in_place = short or (a_step == 1 and is_bf16(a) == (per_word == 2) and not given(a_sums))
    large = VECTORS > 1 and depth > 512  # its sides do not stay in L2
    plain = scale == 1 and activation < 0 and not given(addend) and not given(factor)

    # Threads take whole matrices, or rows, or (if the result is flat) columns.
    first_batch, end_batch, first_row, end_row, first_column, end_column = 0, batches, 0, rows, 0, columns
    if batches % threads == 0 or batches > 4 * threads:
        first_batch, end_batch = share(thread, threads, batches)
    elif rows >= columns or rows >= 256 * threads or columns < PANEL * threads:
        first_row, end_row = share(thread, threads, rows)
    else:
        first_column, end_column = share(thread, threads, ceil_div(columns, PANEL))
        first_column, end_column = first_column * PANEL, min(end_column * PANEL, columns)
    one_pass = in_place and depth <= block_depth and (short or depth % per_word == 0)
    row_blocks = 1 if one_pass else ceil_div(end_row - first_row, BLOCK_ROWS)

    for block in range(first_batch * row_blocks, end_batch * row_blocks):
        batch = block // row_blocks
        top, bottom = share(block % row_blocks, row_blocks, end_row - first_row)
        top, bottom = top + first_row, bottom + first_row
        for column in range(first_column, end_column, BLOCK_COLUMNS):
            width = min(BLOCK_COLUMNS, end_column - column)
            for j in range(0, BLOCK_COLUMNS, LANES):
                store(start + j, LANES, load_if_given(bias, column + j, width - j))
            for part in range(ceil_div(depth, block_depth)):
                k = part * block_depth
                deep = min(block_depth, depth - k)
                words, last = ceil_div(deep, per_word), k + deep == depth

                source = b + (batch * b_batch + k * b_step + column * b_column)
                panels, gap = right, words + LANES
                if short:
                    words, gap = short_words(deep), short_words(depth)
                    panels = fp32(b) + (part * b_batch + column) * gap
                elif b_column == 1:
                    pack_across(source, b_step, width, deep, per_word, right, PANEL, spare, False)
                else:
                    pack_along(source, b_column, width, deep, per_word, right, PANEL, spare)
                source = a + (batch * a_batch + top * a_row + k * a_step)
                row_stride, row_bytes, step_bytes = a_row, a_row * 4 // per_word, 4
                if short:
                    source, row_stride, row_bytes = fp32(a) + (part * a_batch + top) * gap, gap, 4 * gap
                elif not in_place or deep % per_word:
                    if a_row == 1:
                        summing = given(a_sums) and column == 0
                        sums = fp32(a_sums) + top
                        pack_across(source, a_step, bottom - top, deep, per_word, left, PACKED_ROWS, sums, summing)
                    else:
                        pack_along(source, a_row, bottom - top, deep, per_word, left, PACKED_ROWS, spare)
                    source, row_stride, row_bytes, step_bytes = left, 1, 4, PACKED_ROWS * 4

                direct = last and plain and width % PANEL == 0
                ahead = large and step_bytes == 4
                for row in range(top, bottom, ROWS):
                    height, at = min(ROWS, bottom - row), (batch * rows + row) * columns + column
                    strip = held + (0 if one_pass else (row - top) * BLOCK_COLUMNS)
                    begin, begin_row = (strip, BLOCK_COLUMNS) if part else (start, 0)
                    end, end_stride = (out + at, columns) if direct else (strip, BLOCK_COLUMNS)
                    x = source + (row - top) * row_stride
                    for j in range(0, width, PANEL):
                        y = fp32(panels) + j * gap
                        if ahead:  # this panel's share of the next rows
                            for i in range(ROWS, 2 * ROWS):
                                for w in range(words * j // BLOCK_COLUMNS, words * (j + PANEL) // BLOCK_COLUMNS, LANES):
                                    prefetch(x + (i * row_stride + w * per_word))
                        if last and (large or not direct):  # what the ending touches has a tile's time to arrive
                            fetch_tile(out + (at + j), columns)
                            if given(factor) or given(slope):
                                fetch_tile((factor if given(factor) else slope) + (at + j), columns)
                        places = y, PANEL, fp32(begin) + j, begin_row, end + j, end_stride
                        if short:
                            units = (
                                fp32(a_units) + (part * a_batch + row),
                                fp32(b_units) + (part * b_batch + column + j),
                            )
                            short_tile(height, words, x, row_bytes, 4, *(places + units))
                        elif per_word == 2:
                            paired_tile(height, words, x, row_bytes, step_bytes, *places)
                        else:
                            single_tile(height, words, x, row_bytes, step_bytes, *places)
                    for i in range(height if last and not direct else 0):
                        finish_row(strip + i * BLOCK_COLUMNS, width, out, at + i * columns, row + i, column, scale,
                                   addend, addend_scale, factor, activation, slope, dropout, seed)  # fmt: skip


def finish(thread: int, threads: int, rows: int, columns: int, sums: Floats, out: Floats, scale: float,
           addend: Floats, addend_scale: float, factor: Floats, activation: int, slope: Floats,
           dropout: float, seed: int) -> None:  # fmt: skip
    """The same ending, for a product that a library made. `sums` may be read a vector past its end."""
    first, end = share(thread, threads, rows)
    for row in range(first, end):
        finish_row(sums + row * columns, columns, out, row * columns, row, 0, scale,
                   addend, addend_scale, factor, activation, slope, dropout, seed)  # fmt: skip


KERNELS = multiply, finish
