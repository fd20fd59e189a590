"""Sixteen-lane vectors as Numba values, with the usual operators.

LLVM maps them onto one AVX-512 register, two of AVX2 or four of NEON.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .pipeline import Pipeline

LANES = 16
F32, I16, I32, I64 = ir.FloatType(), ir.IntType(16), ir.IntType(32), ir.IntType(64)

# Nothing may raise, so a compiled kernel needs no part of Numba to run. Python calls none, and rewrites are for arrays.
inline = njit(forceinline=True, error_model="numpy", pipeline_class=Pipeline,
              no_cpython_wrapper=True, no_cfunc_wrapper=True, no_rewrites=True)  # fmt: skip


def vector(element: ir.Type, count: int = LANES) -> ir.VectorType:
    return ir.VectorType(element, count)


class Lanes(types.Type):
    def __init__(self, scalar: types.Type, element: ir.Type) -> None:
        self.scalar, self.element = scalar, element
        super().__init__(f"Lanes({scalar})")


@register_model(Lanes)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, vector(kind.element))


REALS, BITS, FLAGS = Lanes(types.float32, F32), Lanes(types.uint32, I32), Lanes(types.boolean, ir.IntType(1))


def call(builder: ir.IRBuilder, name: str, returns: ir.Type, *args: ir.Value) -> ir.Value:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def keep_rolled(branch: ir.Instruction) -> None:
    """Mark a loop's closing branch. Unrolled, a loop that fills the registers would spill them."""
    hint = branch.module.add_metadata([ir.MetaDataString(branch.module, "llvm.loop.unroll.disable")])
    loop = ir.MDValue(branch.module, [], str(len(branch.module.metadata)))
    loop.operands = loop, hint
    branch.set_metadata("llvm.loop", loop)


def shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, picks: list[int]) -> ir.Value:
    return builder.shuffle_vector(a, b, ir.Constant(vector(I32, len(picks)), picks))


def splat(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.Constant(vector(scalar.type), ir.Undefined), scalar, I32(0))
    return shuffle(builder, first, first, [0] * LANES)


def _convert(context: Any, builder: ir.IRBuilder, value: ir.Value, given: Any, wanted: Any) -> ir.Value:
    if isinstance(wanted, Lanes) and not isinstance(given, Lanes):
        return splat(builder, context.cast(builder, value, given, wanted.scalar))
    return context.cast(builder, value, given, wanted)


def primitive(returns: Any, *takes: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable from kernels. A number given for a vector fills every lane."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
            given = zip(cgutils.unpack_tuple(builder, args[0]), signature.args[0], takes, strict=True)
            result = emit(builder, *(_convert(context, builder, *each) for each in given))
            return context.get_dummy_value() if returns is types.none else result

        def typed(_: Any, *given: Any) -> Any:
            return returns(types.StarArgTuple.from_types(given)), generate

        return intrinsic(typed)

    return decorate


def _define(operation: Any, emitters: dict[Lanes, Callable[..., ir.Value]], returns: Any = None) -> None:
    """Teach Numba a binary operator, between two vectors or a vector and a number."""

    def kind_of(*given: Any) -> Any:
        return next((kind for kind in given if kind in emitters), None)

    type_callable(operation)(lambda _: lambda a, b: kind_of(a, b) and (returns or kind_of(a, b)))

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        kind = kind_of(*signature.args)
        given = zip(args, signature.args, strict=True)
        return emitters[kind](builder, *(_convert(context, builder, *each, kind) for each in given))

    for pair in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(operation, *pair)(lower)


def _fusable(name: str) -> Callable[..., ir.Value]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


for _name, _emitters in {
    "add": {REALS: _fusable("fadd"), BITS: ir.IRBuilder.add},
    "sub": {REALS: _fusable("fsub")},
    "mul": {REALS: _fusable("fmul"), BITS: ir.IRBuilder.mul},
    "truediv": {REALS: ir.IRBuilder.fdiv},
    "and_": {BITS: ir.IRBuilder.and_},
    "xor": {BITS: ir.IRBuilder.xor},
    "lshift": {BITS: ir.IRBuilder.shl},
    "rshift": {BITS: ir.IRBuilder.lshr},
}.items():
    _define(getattr(operator, _name), _emitters)
    _define(getattr(operator, "i" + _name.rstrip("_")), _emitters)
_define(
    operator.lt,
    {REALS: lambda builder, a, b: builder.fcmp_ordered("<", a, b),
     BITS: lambda builder, a, b: builder.icmp_unsigned("<", a, b)},
    returns=FLAGS,
)  # fmt: skip

fill = primitive(REALS, REALS)(lambda builder, x: x)
where = primitive(REALS, FLAGS, REALS, REALS)(ir.IRBuilder.select)
lane_numbers = primitive(BITS)(lambda builder: ir.Constant(vector(I32), list(range(LANES))))
as_bits = primitive(BITS, REALS)(lambda builder, x: builder.bitcast(x, vector(I32)))
as_reals = primitive(REALS, BITS)(lambda builder, x: builder.bitcast(x, vector(F32)))
sqrt = primitive(REALS, REALS)(lambda builder, x: call(builder, "llvm.sqrt.v16f32", x.type, x))
magnitude = primitive(REALS, REALS)(lambda builder, x: call(builder, "llvm.fabs.v16f32", x.type, x))
flag_bits = primitive(types.int64, FLAGS)(lambda builder, flags: builder.zext(builder.bitcast(flags, I16), I64))
trailing_zeros = primitive(types.int64, types.int64)(lambda builder, x: builder.cttz(x, ir.IntType(1)(0)))


@primitive(REALS, REALS)
def butterflies(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """The Hadamard transform across the lanes."""
    for gap in 1, 2, 4, 8:
        signs = ir.Constant(x.type, [-1.0 if lane & gap else 1.0 for lane in range(LANES)])
        partners = shuffle(builder, x, x, [lane ^ gap for lane in range(LANES)])
        x = call(builder, "llvm.fmuladd.v16f32", x.type, x, signs, partners)
    return x


def _interleaved(first: int) -> Any:
    picks = [first + lane // 2 + lane % 2 * LANES for lane in range(LANES)]
    return primitive(REALS, REALS, REALS)(lambda builder, a, b: shuffle(builder, a, b, picks))


interleave_low, interleave_high = _interleaved(0), _interleaved(LANES // 2)


def _larger(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)  # a NaN in `a` stays


def _across_lanes(combine: Callable[..., ir.Value]) -> Any:
    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        for half in 8, 4, 2, 1:
            low, high = (shuffle(builder, x, x, list(range(first, first + half))) for first in (0, half))
            x = combine(builder, low, high)
        return builder.extract_element(x, I32(0))

    return primitive(types.float32, REALS)(emit)


larger = primitive(REALS, REALS, REALS)(_larger)
total = _across_lanes(ir.IRBuilder.fadd)
largest = _across_lanes(_larger)
