"""Where a training step's time goes, kernel by kernel, beside this machine's ceiling for matrix products.

    python benchmarks/profile_step.py DATA_FOLDER [--steps N] [KEY=VALUE ...]

It trains on Multi30k with the given recipe keys.
"""

import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from harness import argument_parser

import loomlet
from loomlet import ops
from loomlet.ops.cpu import launch, loss, products, recurrence, rows, running, updates
from loomlet.training.loop import Trainer
from loomlet.training.settings import parse_assignments


def ceiling() -> float:
    """The best rate of oneDNN or of our own product, on a large one that fits the caches, in FLOP/s."""
    x, weight = torch.randn(2, 1024, 1024).to(ops.engine().dtype)
    times = []
    for _ in range(30):
        for product in (
            lambda: torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], ""),
            lambda: products.matmul(x, weight.T),
        ):
            started = time.perf_counter()
            product()
            times.append(time.perf_counter() - started)
    return 2 * 1024**3 / min(times)


def main() -> None:
    parser = argument_parser(__doc__, steps=60)
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_intermixed_args()
    seconds: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    step = Trainer.step

    def timed_launch(name: str, threads: int, *words: Any) -> None:
        started = time.perf_counter()
        launch.launch(name, threads, *words)
        seconds[name] += time.perf_counter() - started
        if name == "multiply":
            totals["operations"] += 2 * words[0] * words[1] * words[2] * words[3]

    def timed_step(trainer: Trainer, done: float) -> tuple[float, float]:
        modules = loss, products, recurrence, rows, running, updates
        for module in modules:
            module.launch = timed_launch
        started, result = time.perf_counter(), step(trainer, done)
        totals["seconds"] += time.perf_counter() - started
        for module in modules:
            module.launch = launch.launch
        if trainer.state.step == args.steps:
            totals["ceiling"], totals["tokens"] = ceiling(), trainer.state.tokens
        return result

    with tempfile.TemporaryDirectory() as folder, patch.object(Trainer, "step", timed_step):
        data, settings = (
            [args.data / "train.de.gz", args.data / "train.en.gz"],
            parse_assignments(args.settings),
        )
        loomlet.train(
            "translate",
            data,
            out=Path(folder, "m"),
            steps=args.steps,
            threads=args.threads,
            settings=settings,
        )

    seconds["Python, autograd and batching"] = totals["seconds"] - seconds.total()
    for name, spent in seconds.most_common():
        print(f"{name:<30} {1000 * spent / args.steps:7.2f} ms a step {spent / totals['seconds']:6.1%}")
    rate = totals["operations"] / seconds["multiply"]
    print(
        f"{totals['tokens'] / totals['seconds']:,.0f} tokens/s; products at {rate / 1e9:.0f} GFLOP/s, ",
        end="",
    )
    print(f"{rate / totals['ceiling']:.0%} of a ceiling of {totals['ceiling'] / 1e9:.0f}")


if __name__ == "__main__":
    main()
