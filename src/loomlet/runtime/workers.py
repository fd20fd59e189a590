"""Whole batches on separate cores: no core waits for another, and one batch's Python hides behind another's kernels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from loomlet import ops

Batch, Result = TypeVar("Batch"), TypeVar("Result")
BATCHES_EACH = 4  # with fewer, too much of the time would go in waiting for the last


def each_batch(work: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
    now = ops.engine()
    if not now.replays or now.threads == 1 or len(batches) < BATCHES_EACH * now.threads:
        return [work(batch) for batch in batches]
    with ThreadPoolExecutor(now.threads, initializer=now.start_worker) as pool:
        return list(pool.map(work, batches))
