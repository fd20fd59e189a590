"""The register tile at the heart of every matrix product, emitted for any shape and instruction."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types

from loomlet.machine import processor

from .lanes import F32, I16, I32, I64, LANES, call, keep_rolled, primitive, shuffle, splat, vector
from .memory import BF16, FLOATS, INT, address, advance, either, to_bf16


def _multiply_add(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, sums: ir.Value, paired: bool) -> ir.Value:
    if not paired:
        return call(builder, "llvm.fmuladd.v16f32", sums.type, a, b, sums)
    a, b = (builder.bitcast(x, vector(BF16, 2 * LANES)) for x in (a, b))
    return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, a, b)


def _multiply_add_shorts(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, sums: ir.Value) -> ir.Value:
    if not processor().int16:
        return sums  # never run

    def half(x: ir.Value, first: int) -> ir.Value:
        return builder.bitcast(shuffle(builder, x, x, list(range(first, first + LANES // 2))), vector(I16))

    halves = (call(builder, "llvm.x86.avx2.pmadd.wd", vector(I32, 8), half(a, 0), half(b, i)) for i in (0, 8))
    return builder.add(sums, shuffle(builder, next(halves), next(halves), list(range(LANES))))


def make_tile(rows: int, vectors: int, paired: bool, short: bool = False) -> Any:
    """A function for `out = start + a @ b` on `rows` × `vectors` registers.

    `a` and `b` hold 32-bit words: one fp32 number or, if `paired`, two bf16 neighbours along the depth.
    Each step broadcasts a word from every row of `a` against one row of `b`. If only `height` rows
    exist, the others repeat the last. The strides of `a` count bytes; all others count elements.

    If `short`, a word is two int16, and two more arguments give the units of the rows and of the columns.
    """

    @primitive(types.none, INT, INT, FLOATS, INT, INT, FLOATS, INT, FLOATS, INT, FLOATS, INT, *[FLOATS] * 2 * short)
    def tile(builder: ir.IRBuilder, *args: ir.Value) -> None:
        height, steps, a, a_row, a_step, b, b_step, start, start_row, out, out_row, *units = args
        last = builder.sub(height, I64(1))
        row_numbers = [call(builder, "llvm.smin.i64", I64, I64(i), last) for i in range(rows)]
        cells = [(i, j) for i in range(rows) for j in range(vectors)]

        def cell(pointer: ir.Value, stride: ir.Value, i: int, j: int, kind: ir.Type) -> ir.Value:
            row = advance(builder, pointer, builder.mul(row_numbers[i], stride))
            return builder.gep(address(builder, row, kind), [I64(j)])

        a_rows = [builder.gep(builder.extract_value(a, 0), [builder.mul(i, a_row)]) for i in row_numbers]

        def starts() -> list[ir.Value]:
            return [builder.load(cell(start, start_row, *at, vector(F32)), align=4) for at in cells]

        first = [vector(I32)(None)] * len(cells) if short else starts()
        multiply_add = _multiply_add_shorts if short else partial(_multiply_add, paired=paired)
        before, loop, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
        builder.branch(loop)

        builder.position_at_end(loop)
        step, sums = builder.phi(I64), [builder.phi(x.type) for x in first]
        b_row = address(builder, advance(builder, b, builder.mul(step, b_step)), vector(F32))
        right = [builder.load(builder.gep(b_row, [I64(j)]), align=4) for j in range(vectors)]
        updated = []
        for i, row in enumerate(a_rows):
            word = builder.bitcast(builder.gep(row, [builder.mul(step, a_step)]), F32.as_pointer())
            left = splat(builder, builder.load(word, align=2))
            updated += [multiply_add(builder, left, x, sums[i * vectors + j]) for j, x in enumerate(right)]
        following = builder.add(step, I64(1))
        for phi, initial, then in zip([step, *sums], [I64(0), *first], [following, *updated], strict=True):
            phi.add_incoming(initial, before)
            phi.add_incoming(then, loop)
        keep_rolled(builder.cbranch(builder.icmp_signed("<", following, steps), loop, after))

        def write(narrow: bool) -> None:
            for at, x in zip(cells, updated, strict=True):
                x = to_bf16(builder, x) if narrow else x
                builder.store(x, cell(out, out_row, *at, x.type), align=2)

        builder.position_at_end(after)
        for n, ((i, j), initial) in enumerate(zip(cells, starts(), strict=True)) if short else ():
            row_unit = splat(builder, builder.load(cell(units[0], I64(1), i, 0, F32)))
            size = builder.fmul(row_unit, builder.load(cell(units[1], I64(0), 0, j, vector(F32)), align=4))
            updated[n] = _multiply_add(builder, builder.sitofp(updated[n], size.type), size, initial, False)
        either(builder, builder.extract_value(out, 1), lambda: write(True), lambda: write(False))

    return tile
