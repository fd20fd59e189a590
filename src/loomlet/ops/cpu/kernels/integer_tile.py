"""The register tile of the int8 product, emitted for whichever byte instruction the processor has.

VNNI multiplies unsigned by signed bytes, so activations are stored 128 higher and that is taken off the sums.
AVX2's product would saturate at 16 bits that way, so there the weight's sign moves to the activation instead.
Both give the same integers.
"""

from llvmlite import ir
from numba import types

from loomlet.machine import processor

from .lanes import I16, I32, I64, LANES, call, primitive, shuffle, vector
from .memory import FLOATS, INT

I8 = ir.IntType(8)
WIDE = processor().avx512 and "avx512vnni" in processor().features
VNNI = WIDE or "avxvnni" in processor().features
WORDS, VECTORS = (16, 4) if WIDE else (8, 2)  # in a register, and registers across a tile
ROWS, PANEL = 6 if VNNI else 4, WORDS * VECTORS
SUMS, BYTES = vector(I32, WORDS), vector(I8, 4 * WORDS)


def _multiply_add(builder: ir.IRBuilder, sums: ir.Value, x: ir.Value, weights: ir.Value) -> ir.Value:
    """Add the products of four bytes to each word."""
    if VNNI:
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * WORDS}", SUMS, sums, x, weights)
    if not processor().avx2:
        return sums  # never run: such a processor uses PyTorch's product
    sizes = call(builder, "llvm.abs.v32i8", BYTES, weights, ir.IntType(1)(0))
    signed, pairs = call(builder, "llvm.x86.avx2.psign.b", BYTES, x, weights), vector(I16, 2 * WORDS)
    products = call(builder, "llvm.x86.avx2.pmadd.ub.sw", pairs, sizes, signed)
    return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.wd", SUMS, products, pairs([1] * 2 * WORDS)))


def _emit(builder: ir.IRBuilder, rows: int, steps: ir.Value, x: ir.Value, x_row: ir.Value, weights: ir.Value,
          ahead: ir.Value, pace: ir.Value, out: ir.Value) -> None:  # fmt: skip
    def at(pointer: ir.Value, offset: ir.Value, kind: ir.Type) -> ir.Value:
        return builder.bitcast(builder.gep(builder.extract_value(pointer, 0), [offset]), kind.as_pointer())

    def strip(j: int) -> ir.Value:
        """Where a register's weights begin: each 16 outputs have theirs in one run of cache lines."""
        return builder.add(builder.mul(steps, I64(j * WORDS // LANES * 64)), I64(j * WORDS % LANES * 4))

    before, loop, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    step, sums = builder.phi(I64), [builder.phi(SUMS) for _ in range(rows * VECTORS)]
    line = builder.mul(step, I64(64))
    right = [builder.load(at(weights, builder.add(strip(j), line), BYTES), align=4) for j in range(VECTORS)]
    for j in range(0, VECTORS, LANES // WORDS):
        wanted = at(ahead, builder.add(strip(j), builder.mul(step, pace)), I8)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), wanted, I32(0), I32(2), I32(1))
    updated = []
    for i in range(rows):
        place = builder.mul(builder.add(builder.mul(x_row, I64(i)), step), I64(4))
        word = builder.insert_element(SUMS(ir.Undefined), builder.load(at(x, place, I32)), I32(0))
        left = builder.bitcast(shuffle(builder, word, word, [0] * WORDS), BYTES)
        updated += [_multiply_add(builder, sums[i * VECTORS + j], left, each) for j, each in enumerate(right)]
    following = builder.add(step, I64(1))
    for phi, then in zip([step, *sums], [following, *updated], strict=True):
        phi.add_incoming(phi.type(None), before)
        phi.add_incoming(then, loop)
    builder.cbranch(builder.icmp_signed("<", following, steps), loop, after)
    builder.position_at_end(after)
    for i, total in enumerate(updated):
        builder.store(total, at(out, I64(4 * WORDS * i), SUMS), align=4)


@primitive(types.none, INT, INT, FLOATS, INT, FLOATS, FLOATS, INT, FLOATS)
def tile(builder: ir.IRBuilder, height: ir.Value, *args: ir.Value) -> None:
    """out[height, PANEL] = x @ weights, over `steps` words of four bytes, with a loop for each height.

    Meanwhile it fetches the weights at `ahead` from memory, `pace` bytes further on with each step.
    """
    done = builder.append_basic_block()
    switch = builder.switch(height, done)
    for rows in range(1, ROWS + 1):
        switch.add_case(I64(rows), case := builder.append_basic_block())
        builder.position_at_end(case)
        _emit(builder, rows, *args)
        builder.branch(done)
    builder.position_at_end(done)
