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


@inline
def play(first: int, end: int, calls: Ints, arrivals: Ints, passed: int, threads: int) -> int:
    """Each call is two addresses: a kernel's, and its arguments'. Gives the count of barriers `passed` by then."""
    for i in range(first, end):
        invoke(calls[2 * i], calls[2 * i + 1])
        barrier(arrivals, (passed := passed + 1) * threads)
    return passed


@inline
def leave(arrivals: Ints, passed: int, threads: int) -> None:
    """`arrivals` is zero before and after a replay."""
    if count_up(arrivals) == (passed + 1) * threads - 1:
        arrivals[0] = 0


def replay(thread: int, threads: int, count: int, calls: Ints, arrivals: Ints) -> None:
    leave(arrivals, play(0, count, calls, arrivals, 0, threads), threads)


def repeat(thread: int, threads: int, count: int, calls: Ints, arrivals: Ints, words: Ints, starts: Ints,
           rows: Ints) -> None:  # fmt: skip
    """The first call sets `rows` on the first thread. That becomes the others' first argument, until it is zero."""
    passed = 0
    while True:
        invoke(calls[0], calls[1])
        for i in range(1, 0 if thread else count):
            words[starts[i]] = rows[0]
        barrier(arrivals, (passed + 1) * threads)
        if not rows[0]:
            break
        passed = play(1, count, calls, arrivals, passed + 1, threads)
    leave(arrivals, passed + 1, threads)


KERNELS = replay, repeat
