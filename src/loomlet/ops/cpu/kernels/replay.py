"""Running a recorded list of kernels, with no return to Python between them."""

from llvmlite import ir
from numba import types

from .lanes import I32, I64, call, inline, primitive
from .memory import INT, INTS, Ints

SPINS = 4000  # a few microseconds


@primitive(types.none, INT, INT)
def invoke(builder: ir.IRBuilder, kernel: ir.Value, words: ir.Value) -> None:
    builder.call(builder.inttoptr(kernel, ir.FunctionType(ir.VoidType(), [words.type]).as_pointer()), [words])


count_up = primitive(INT, INTS)(lambda builder, counter: builder.atomic_rmw("add", counter, I64(1), "acq_rel"))
look_at = primitive(INT, INTS)(lambda builder, counter: builder.load_atomic(counter, "acquire", 8))
give_way = primitive(types.none)(lambda builder: call(builder, "sched_yield", I32))


@inline
def barrier(arrivals: Ints, expected: int) -> None:
    """OpenMP's own spins for milliseconds, which on a busy machine keeps the awaited thread off the core."""
    count_up(arrivals)
    spins = 0
    while look_at(arrivals) < expected:
        spins += 1
        if spins > SPINS:
            give_way()


def replay(thread: int, threads: int, count: int, calls: Ints, arrivals: Ints) -> None:
    """Each call is two addresses: a kernel's, and its arguments'. `arrivals` is zero before and after."""
    for i in range(count):
        invoke(calls[2 * i], calls[2 * i + 1])
        barrier(arrivals, (i + 1) * threads)
    if count_up(arrivals) == (count + 1) * threads - 1:
        arrivals[0] = 0


KERNELS = (replay,)
