"""Whole batches on separate cores: no core waits for another, and one batch's Python hides behind another's kernels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from loomlet import ops

Batch = TypeVar("Batch")
Result = TypeVar("Result")
BATCHES_EACH = 4  # with fewer, too much of the time would go in waiting for the last


def by_length(lengths: Sequence[int], most_tokens: int, most_texts: int = 1 << 30) -> list[list[int]]:
    """Indices in batches of like length, the longest first. A text of more than `most_tokens` is alone in its batch."""
    waiting, batches, start = sorted(range(len(lengths)), key=lambda i: -lengths[i]), [], 0
    while start < len(waiting):
        batches.append(waiting[start : start + max(1, min(most_texts, most_tokens // lengths[waiting[start]]))])
        start += len(batches[-1])
    return batches


def each_batch(work: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
    now = ops.engine()
    if not now.replays or now.threads == 1 or len(batches) < BATCHES_EACH * now.threads:
        return [work(batch) for batch in batches]
    with ThreadPoolExecutor(now.threads, initializer=now.start_worker) as pool:
        return list(pool.map(work, batches))
