"""Running a recorded list of kernels, with no return to Python between them."""

from llvmlite import ir
from numba import types

from .lanes import call, primitive
from .memory import INT, Ints


@primitive(types.none, INT, INT)
def invoke(builder: ir.IRBuilder, kernel: ir.Value, words: ir.Value) -> None:
    builder.call(builder.inttoptr(kernel, ir.FunctionType(ir.VoidType(), [words.type]).as_pointer()), [words])


barrier = primitive(types.none)(lambda builder: call(builder, "GOMP_barrier", ir.VoidType()))


def replay(thread: int, threads: int, count: int, calls: Ints) -> None:
    """Each call is two addresses: a kernel's, and its arguments'."""
    for i in range(count):
        if i:
            barrier()
        invoke(calls[2 * i], calls[2 * i + 1])


KERNELS = (replay,)
