"""The register tile of the int8 product, emitted for whichever byte instruction the processor has.

Both multiply unsigned by signed bytes, so activations are stored 128 higher and that is taken off the sums.
"""

from functools import partial
from itertools import product

from llvmlite import ir
from numba import types

from loomlet.machine import processor

from .lanes import F32, I16, I32, I64, LANES, call, keep_rolled, primitive, shuffle, splat, vector
from .memory import FLOATS, INT, address, advance, either, to_bf16

I8 = ir.IntType(8)
WIDE = processor().avx512 and "avx512vnni" in processor().features
VNNI = processor().vnni
WORDS, VECTORS = (16, 4) if WIDE else (8, 2)  # in a register, and registers across a tile
ROWS, PANEL = 6 if VNNI else 4, WORDS * VECTORS
STRIDE = 1 if VNNI else 2  # steps at a time
SUMS, BYTES = vector(I32, WORDS), vector(I8, 4 * WORDS)


def _load(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value, kind: ir.Type) -> ir.Value:
    at = builder.gep(builder.extract_value(pointer, 0), [offset])
    return builder.load(builder.bitcast(at, kind.as_pointer()), align=4)


def multiply_add(builder: ir.IRBuilder, sums: ir.Value, xs: list[ir.Value], weights: list[ir.Value]) -> ir.Value:
    """Add the products of four bytes to each word, for each step.

    AVX2 adds two steps in 16 bits before it widens them, which saves a quarter of its multiplications. The weights
    are scaled so that this cannot overflow: see `quantising.py`.
    """
    if VNNI:
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * WORDS}", SUMS, sums, *xs, *weights)
    if not processor().avx2:
        return sums  # never run: such a processor uses PyTorch's product
    pairs = vector(I16, 2 * WORDS)
    fours = builder.add(*map(partial(call, builder, "llvm.x86.avx2.pmadd.ub.sw", pairs), xs, weights, strict=True))
    return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.wd", SUMS, fours, pairs([1] * 2 * WORDS)))


def _sums(builder: ir.IRBuilder, rows: int, steps: ir.Value, x: ir.Value, x_row: ir.Value, weights: ir.Value,
          ahead: ir.Value, pace: ir.Value, start: ir.Value) -> list[ir.Value]:  # fmt: skip
    def strip(j: int) -> ir.Value:
        """Where a register's weights begin: each 16 outputs have theirs in one run of cache lines."""
        return builder.add(builder.mul(steps, I64(j * WORDS // LANES * 64)), I64(j * WORDS % LANES * 4))

    def repeated(place: ir.Value) -> ir.Value:
        """That word of the input, in every lane."""
        word = builder.insert_element(SUMS(ir.Undefined), _load(builder, x, builder.mul(place, I64(4)), I32), I32(0))
        return builder.bitcast(shuffle(builder, word, word, [0] * WORDS), BYTES)

    first = [_load(builder, start, I64(4 * WORDS * j), SUMS) for j in range(VECTORS)] * rows
    before, loop, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    step, sums = builder.phi(I64), [builder.phi(SUMS) for _ in first]
    taken = [builder.add(step, I64(n)) for n in range(STRIDE)]
    right = [
        [_load(builder, weights, builder.add(strip(j), builder.mul(each, I64(64))), BYTES) for each in taken]
        for j in range(VECTORS)
    ]
    for each, j in product(taken, range(0, VECTORS, LANES // WORDS)):
        wanted = builder.gep(builder.extract_value(ahead, 0), [builder.add(strip(j), builder.mul(each, pace))])
        call(builder, "llvm.prefetch.p0", ir.VoidType(), wanted, I32(0), I32(2), I32(1))
    updated = []
    for i in range(rows):
        left = [repeated(builder.add(builder.mul(x_row, I64(i)), each)) for each in taken]
        updated += [multiply_add(builder, sums[i * VECTORS + j], left, each) for j, each in enumerate(right)]
    following = builder.add(step, I64(STRIDE))
    for phi, initial, then in zip([step, *sums], [I64(0), *first], [following, *updated], strict=True):
        phi.add_incoming(initial, before)
        phi.add_incoming(then, loop)
    keep_rolled(builder.cbranch(builder.icmp_signed("<", following, steps), loop, after))
    builder.position_at_end(after)
    if WORDS == LANES:
        return updated
    return [shuffle(builder, *pair, list(range(LANES))) for pair in zip(updated[::2], updated[1::2], strict=True)]


def _write(builder: ir.IRBuilder, sums: list[ir.Value], narrow: bool, row_scales: ir.Value, scales: ir.Value,
           bias: ir.Value, out: ir.Value, out_row: ir.Value) -> None:  # fmt: skip
    across = PANEL // LANES
    scale, shift = ([_load(builder, x, I64(64 * j), vector(F32)) for j in range(across)] for x in (scales, bias))
    for i in range(len(sums) // across):
        row_scale = splat(builder, _load(builder, row_scales, I64(4 * i), F32))
        row = advance(builder, out, builder.mul(out_row, I64(i)))
        for j in range(across):
            y = builder.fmul(builder.sitofp(sums[i * across + j], vector(F32)), row_scale)
            y = call(builder, "llvm.fmuladd.v16f32", y.type, y, scale[j], shift[j])
            y = to_bf16(builder, y) if narrow else y
            builder.store(y, builder.gep(address(builder, row, y.type), [I64(j)]), align=2)


@primitive(types.none, INT, INT, FLOATS, INT, FLOATS, FLOATS, INT, FLOATS, FLOATS, FLOATS, FLOATS, FLOATS, INT)
def tile(builder: ir.IRBuilder, height: ir.Value, *args: ir.Value) -> None:
    """out[height, PANEL] = (start + x @ weights) · row_scales · scales + bias, with code for each height.

    The depth is `steps` words of four bytes. Meanwhile the weights at `ahead` are fetched from memory, `pace`
    bytes further on with each step.
    """
    operands, ending, done = args[:7], args[7:], builder.append_basic_block()
    is_narrow = builder.extract_value(ending[3], 1)
    switch = builder.switch(height, done)
    for rows in range(1, ROWS + 1):
        switch.add_case(I64(rows), case := builder.append_basic_block())
        builder.position_at_end(case)
        sums = _sums(builder, rows, *operands)
        either(builder, is_narrow, *(partial(_write, builder, sums, narrow, *ending) for narrow in (True, False)))
        builder.branch(done)
    builder.position_at_end(done)
