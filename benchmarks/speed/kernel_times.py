"""Where the time of a row goes, kernel by kernel, beside the processor's peak rate of byte products.

    python benchmarks/speed/kernel_times.py DATA WORK ROW...

Each recorded kernel is run and timed by itself, on one thread. The peak is that of a loop of nothing but AVX-512's
`vpdpbusd`, or else AVX2's `vpmaddubsw`, whose products have yet to be summed. It is timed between the repeats.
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
from llvmlite import binding
from models import Models
from rows import ROWS

from loomlet.machine import processor
from loomlet.ops.cpu import launch, tape

CHAINS, STEPS = 12, 3_000_000


def peak_meter() -> Callable[[], float]:
    """A function that gives one core's operations a second."""
    wide, chains = processor().avx512 and processor().vnni, range(CHAINS)
    sums, bytes_ = ("<16 x i32>", "<64 x i8>") if wide else ("<16 x i16>", "<32 x i8>")
    name = "@llvm.x86.avx512.vpdpbusd.512" if wide else "@llvm.x86.avx2.pmadd.ub.sw"
    lines = [f"declare {sums} {name}({f'{sums}, ' * wide}{bytes_}, {bytes_})", "define void @spin(ptr %p) {"]
    lines += ["start:", f"%x = load volatile {bytes_}, ptr %p, align 1"]
    lines += [f"%a{i} = load volatile {sums}, ptr %p, align 1" for i in chains]
    lines += ["br label %loop", "loop:", "%n = phi i64 [0, %start], [%m, %loop]"]
    lines += [f"%b{i} = phi {sums} [%a{i}, %start], [%c{i}, %loop]" for i in chains]
    for i in chains:
        first = f"{sums} %b{i}, {bytes_} %x" if wide else f"{bytes_} %y{i}"
        lines += [f"%y{i} = bitcast {sums} %b{i} to {bytes_}", f"%c{i} = call {sums} {name}({first}, {bytes_} %x)"]
    lines += ["%m = add i64 %n, 1", f"%more = icmp slt i64 %m, {STEPS}", "br i1 %more, label %loop, label %end", "end:"]
    lines += [f"store volatile {sums} %c{i}, ptr %p, align 1" for i in chains]
    linker = binding.create_mcjit_compiler(
        binding.parse_assembly("\n".join([*lines, "ret void }"])), launch.target_machine()
    )

    def measure() -> float:
        spin = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(linker.get_function_address("spin"))
        started = time.perf_counter()
        spin(ctypes.create_string_buffer(64))
        return STEPS * CHAINS * (128 if wide else 64) / (time.perf_counter() - started)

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
