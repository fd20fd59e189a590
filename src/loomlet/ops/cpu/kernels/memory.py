"""Tensors as kernels see them: pointers, and moving vectors between memory and registers."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from loomlet.machine import processor

from .lanes import BITS, F32, I16, I32, I64, LANES, REALS, call, primitive, shuffle, splat, vector


class Floats(types.Type):
    """A pointer to fp32 or bf16 numbers. It knows which, so one compiled kernel serves every mix.

    `pointer + n` moves by n numbers; `pointer[i]` is one fp32 number.
    """

    def __init__(self) -> None:
        super().__init__("Floats")


@register_model(Floats)
class FloatsModel(models.StructModel):
    def __init__(self, manager: Any, kind: Floats) -> None:
        super().__init__(manager, kind, [("address", types.voidptr), ("narrow", types.boolean)])


class BFloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


FLOATS, INTS, INT, BF16 = Floats(), types.CPointer(types.int64), types.int64, BFloat()
Ints = Any  # annotates a pointer to int64


def address(builder: ir.IRBuilder, pointer: ir.Value, pointee: ir.Type = F32) -> ir.Value:
    return builder.bitcast(builder.extract_value(pointer, 0), pointee.as_pointer())


def advance(builder: ir.IRBuilder, pointer: ir.Value, count: ir.Value) -> ir.Value:
    size = builder.select(builder.extract_value(pointer, 1), I64(2), I64(4))
    moved = builder.gep(builder.extract_value(pointer, 0), [builder.mul(count, size)])
    return builder.insert_value(pointer, moved, 0)


def either(builder: ir.IRBuilder, test: ir.Value, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    """Emit `yes() if test else no()`."""
    results = []
    with builder.if_else(test) as branches:
        for branch, emit in zip(branches, (yes, no), strict=True):
            with branch:
                results.append((emit(), builder.block))
    if results[0][0] is None or isinstance(results[0][0].type, ir.VoidType):
        return None
    merged = builder.phi(results[0][0].type)
    for value, block in results:
        merged.add_incoming(value, block)
    return merged


def to_bf16(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    if processor().bf16:
        return builder.bitcast(builder.fptrunc(x, vector(BF16)), vector(I16))
    bits, every = builder.bitcast(x, vector(I32)), lambda n: splat(builder, I32(n))
    odd = builder.and_(builder.lshr(bits, every(16)), every(1))  # ties go to even
    rounded = builder.add(bits, builder.add(odd, every(0x7FFF)))
    return builder.trunc(builder.lshr(rounded, every(16)), vector(I16))


def _from_bf16(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.bitcast(builder.shl(builder.zext(x, vector(I32)), splat(builder, I32(16))), vector(F32))


def _move(builder: ir.IRBuilder, pointer: ir.Value, count: ir.Value, element: ir.Type, x: Any = None) -> Any:
    """Store `x`, or else load a vector, touching only the first `count` numbers."""
    kind, name = vector(element), "v16f32" if element == F32 else "v16i16"
    at = address(builder, pointer, kind)

    def some() -> ir.Value:
        numbers = ir.Constant(vector(I32), list(range(LANES)))
        mask = builder.icmp_signed("<", numbers, splat(builder, builder.trunc(count, I32)))
        if x is None:
            return call(builder, f"llvm.masked.load.{name}.p0", kind, at, I32(1), mask, kind(None))
        return call(builder, f"llvm.masked.store.{name}.p0", ir.VoidType(), x, at, I32(1), mask)

    def whole() -> ir.Value:
        return builder.load(at, align=1) if x is None else builder.store(x, at, align=1)

    def few() -> ir.Value:
        """Without AVX-512, a mask over bf16 is a test for each lane, and a head of 16 or 48 often has none left."""
        nothing = kind(None) if x is None else None
        return either(builder, builder.icmp_signed(">", count, I64(0)), some, lambda: nothing)

    part = some if element == F32 or processor().avx512 else few
    is_whole = builder.icmp_signed(">=", count, I64(LANES))
    return either(builder, call(builder, "llvm.expect.i1", is_whole.type, is_whole, is_whole.type(1)), whole, part)


def _load_bf16(builder: ir.IRBuilder, pointer: ir.Value, count: ir.Value) -> ir.Value:
    return either(
        builder,
        builder.extract_value(pointer, 1),
        lambda: _move(builder, pointer, count, I16),
        lambda: to_bf16(builder, _move(builder, pointer, count, F32)),
    )


@primitive(REALS, FLOATS, INT)
def load(builder: ir.IRBuilder, pointer: ir.Value, count: ir.Value) -> ir.Value:
    """Up to sixteen numbers. Lanes from `count` on are zero, and their memory is not touched."""
    return either(
        builder,
        builder.extract_value(pointer, 1),
        lambda: _from_bf16(builder, _move(builder, pointer, count, I16)),
        lambda: _move(builder, pointer, count, F32),
    )


@primitive(types.none, FLOATS, INT, REALS)
def store(builder: ir.IRBuilder, pointer: ir.Value, count: ir.Value, x: ir.Value) -> None:
    either(
        builder,
        builder.extract_value(pointer, 1),
        lambda: _move(builder, pointer, count, I16, to_bf16(builder, x)),
        lambda: _move(builder, pointer, count, F32, x),
    )


@primitive(BITS, FLOATS, INT)
def load_halves(builder: ir.IRBuilder, pointer: ir.Value, count: ir.Value) -> ir.Value:
    """Up to sixteen numbers as bf16, each in the low half of its lane."""
    return builder.zext(_load_bf16(builder, pointer, count), vector(I32))


@primitive(REALS, FLOATS, INT)
def load_pairs(builder: ir.IRBuilder, pointer: ir.Value, count: ir.Value) -> ir.Value:
    """Up to thirty-two numbers as bf16, two to a lane."""
    first = _load_bf16(builder, pointer, count)
    second = _load_bf16(builder, advance(builder, pointer, I64(LANES)), builder.sub(count, I64(LANES)))
    return builder.bitcast(shuffle(builder, first, second, list(range(2 * LANES))), vector(F32))


@primitive(types.none, FLOATS, INT, FLOATS, INT)
def transpose(builder: ir.IRBuilder, x: ir.Value, x_row: ir.Value, out: ir.Value, out_row: ir.Value) -> None:
    """Copy a 16 × 16 block of fp32, transposed. Four perfect shuffles do it."""

    def row(pointer: ir.Value, stride: ir.Value, i: int) -> ir.Value:
        return address(builder, advance(builder, pointer, builder.mul(stride, I64(i))), vector(F32))

    rows = [builder.load(row(x, x_row, i), align=4) for i in range(LANES)]
    halves = [[first + i // 2 + i % 2 * LANES for i in range(LANES)] for first in (0, 8)]
    for _ in range(4):
        rows = [shuffle(builder, rows[i], rows[i + 8], half) for i in range(8) for half in halves]
    for i, values in enumerate(rows):
        builder.store(values, row(out, out_row, i), align=4)


@primitive(REALS, FLOATS)
def totals(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """The sum of each row of a 16 × 16 block of fp32."""
    rows = [builder.load(builder.gep(address(builder, x, vector(F32)), [I64(i)]), align=4) for i in range(LANES)]
    for gap in 1, 2, 4, 8:
        own, partners = ([lane ^ flip if not lane & gap else LANES + (lane ^ flip) for lane in range(LANES)]
                         for flip in (0, gap))  # fmt: skip
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = [builder.fadd(shuffle(builder, *pair, own), shuffle(builder, *pair, partners)) for pair in pairs]
    return rows[0]


@primitive(types.none, FLOATS)
def prefetch(builder: ir.IRBuilder, pointer: ir.Value) -> None:
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address(builder, pointer), I32(0), I32(3), I32(1))


is_bf16 = primitive(types.boolean, FLOATS)(lambda builder, pointer: builder.extract_value(pointer, 1))
# Tells the compiler that a pointer is to fp32 or to bf16, which takes the test out of every load and store.
fp32 = primitive(FLOATS, FLOATS)(lambda builder, pointer: builder.insert_value(pointer, ir.IntType(1)(0), 1))
bf16 = primitive(FLOATS, FLOATS)(lambda builder, pointer: builder.insert_value(pointer, ir.IntType(1)(1), 1))
given = primitive(types.boolean, FLOATS)(
    lambda builder, pointer: builder.icmp_unsigned("!=", builder.ptrtoint(address(builder, pointer), I64), I64(0))
)

type_callable(operator.add)(lambda _: lambda pointer, n: FLOATS if pointer == FLOATS else None)
type_callable(operator.getitem)(lambda _: lambda pointer, i: types.float32 if pointer == FLOATS else None)
type_callable(operator.setitem)(lambda _: lambda pointer, i, x: types.none if pointer == FLOATS else None)


@lower_builtin(operator.add, Floats, types.Integer)
def _add(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
    return advance(builder, *args)


@lower_builtin(operator.getitem, Floats, types.Integer)
def _get(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
    return builder.load(builder.gep(address(builder, args[0]), [args[1]]))


@lower_builtin(operator.setitem, Floats, types.Integer, types.Number)
def _set(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
    x = context.cast(builder, args[2], signature.args[2], types.float32)
    builder.store(x, builder.gep(address(builder, args[0]), [args[1]]))
    return context.get_dummy_value()
