"""Whole batches on separate cores: no core waits for another, and one batch's Python hides behind another's kernels."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from loomlet import ops

BATCHES_EACH = 4  # with fewer, too much of the time would go in waiting for the last
unwanted: ContextVar[Callable[[], bool]] = ContextVar("unwanted", default=bool)  # asked before each batch
_stopped = False  # the collector, by `uncollected`


class Unwanted(Exception):
    """Whoever asked for this work has gone."""


def by_length(lengths: Sequence[int], most_tokens: int, most_texts: int = 1 << 30) -> list[list[int]]:
    """Indices in batches of like length, the longest first. A text of more than `most_tokens` is alone in its batch."""
    waiting, batches, start = sorted(range(len(lengths)), key=lambda i: -lengths[i]), [], 0
    while start < len(waiting):
        batches.append(waiting[start : start + max(1, min(most_texts, most_tokens // lengths[waiting[start]]))])
        start += len(batches[-1])
    return batches


def each_batch[Batch, Result](work: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
    now, is_unwanted = ops.engine(), unwanted.get()

    def wanted_work(batch: Batch) -> Result:
        if is_unwanted():
            raise Unwanted
        return work(batch)

    if not now.replays or now.threads == 1 or len(batches) < BATCHES_EACH * now.threads:
        return list(map(wanted_work, batches))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(now.threads, initializer=now.start_worker) as pool:
        return list(pool.map(wanted_work, batches))


@contextmanager
def uncollected() -> Iterator[None]:
    """For bounded work whose many objects make no cycles, but would set off walks through all others."""
    global _stopped
    if was_on := gc.isenabled():  # only the thread that stops it starts it again
        _stopped = True
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            _collect_again()


def _collect_again() -> None:
    global _stopped
    if _stopped:
        _stopped = False
        gc.enable()


if hasattr(os, "register_at_fork"):  # that thread is not in a forked child
    os.register_at_fork(after_in_child=_collect_again)
