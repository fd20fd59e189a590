"""Where the time of a row goes, kernel by kernel, beside the processor's peak rate of byte products.

    python benchmarks/speed/kernel_times.py DATA WORK ROW...

Each recorded kernel is run and timed by itself, on one thread. The peak is that of a loop of nothing but the
product's own instructions, on registers, timed between the repeats.
"""

import argparse
import ctypes
import sys
import time
from collections import Counter
from collections.abc import Callable
from copy import replace
from pathlib import Path
from unittest.mock import patch

sys.path.append(str(Path(__file__).parents[1]))  # for harness.py

from contenders import Run, contender
from contenders.shared import tokenizer_in
from llvmlite import binding, ir
from models import Models
from rows import ROWS

from loomlet.ops.cpu import launch, tape
from loomlet.ops.cpu.kernels.integer_tile import BYTES, STRIDE, SUMS, multiply_add
from loomlet.ops.cpu.kernels.lanes import I64

CHAINS, STEPS = 10, 3_000_000


def peak_meter() -> Callable[[], float]:
    """A function that gives one core's operations a second."""
    module, kind = ir.Module(), ir.FunctionType(ir.VoidType(), [SUMS.as_pointer()])
    builder = ir.IRBuilder((spin := ir.Function(module, kind, "spin")).append_basic_block())
    first = [builder.load(builder.gep(spin.args[0], [I64(i)]), align=1) for i in range(CHAINS + STRIDE)]
    before, loop, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    step, sums = builder.phi(I64), [builder.phi(SUMS) for _ in range(CHAINS)]
    weights = [builder.bitcast(each, BYTES) for each in first[CHAINS:]]
    updated = [multiply_add(builder, each, [builder.bitcast(each, BYTES)] * STRIDE, weights) for each in sums]
    following = builder.add(step, I64(1))
    for phi, initial, then in zip([step, *sums], [I64(0), *first], [following, *updated], strict=False):
        phi.add_incoming(initial, before)
        phi.add_incoming(then, loop)
    builder.cbranch(builder.icmp_signed("<", following, I64(STEPS)), loop, after)
    builder.position_at_end(after)
    for i, each in enumerate(updated):
        builder.store(each, builder.gep(spin.args[0], [I64(i)]), align=1)
    builder.ret_void()
    linker = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), launch.target_machine())

    def measure() -> float:
        spin = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(linker.get_function_address("spin"))
        started = time.perf_counter()
        spin(ctypes.create_string_buffer(1024))
        return STEPS * CHAINS * STRIDE * 2 * BYTES.count / (time.perf_counter() - started)

    return measure


def profile(run: Run, texts: list[str], peak: Callable[[], float]) -> str:
    seconds, counts = Counter[str](), Counter[str]()
    names = {address: name for name, (address, *_) in launch._kernels.items()}

    def timed_replay(_: str, threads: int, count: int, calls: object, arrivals: object) -> Callable[[], None]:
        def play() -> None:
            for kernel, words in calls.tolist():
                started = time.perf_counter()
                launch.openmp().GOMP_parallel(kernel, ctypes.c_char_p(words), threads, 0)
                seconds[names[kernel]] += time.perf_counter() - started
                if names[kernel] == "integer_linear":
                    rows, inputs, outputs = (ctypes.c_int64 * 3).from_address(words)
                    counts["operations"] += 2 * rows * inputs * outputs

        return play

    with patch.object(tape, "prepared", timed_replay):
        run(texts)
        seconds.clear()
        counts.clear()
        peaks, whole = [], 0.0
        for _ in range(3):
            peaks.append(peak())
            started = time.perf_counter()
            run(texts)
            whole += time.perf_counter() - started
    rate, best = counts["operations"] / seconds["integer_linear"], max(peaks)
    shares = ", ".join(f"{name} {part / whole:.1%}" for name, part in seconds.most_common())
    return (
        f"{shares}; integer_linear runs at {rate / 1e9:,.0f} GOP/s, {rate / best:.0%} of the peak of {best / 1e9:,.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("rows", nargs="+", choices=[name for name, row in ROWS.items() if row.read])
    parser.add_argument("--translator", type=Path)
    args = parser.parse_intermixed_args()
    models, peak = Models(args.data, args.work.resolve(), args.translator), peak_meter()
    for name in args.rows:
        row = ROWS[name]
        folder = models.folder(row.job.model)
        texts = row.read(args.data, tokenizer_in(folder))[: row.count]
        run = contender("loomlet").load(replace(row.job, threads=1), folder)
        print(f"{row.title}: {profile(run, texts, peak)}")


if __name__ == "__main__":
    main()
