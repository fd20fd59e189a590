"""Reusable buffers. Fresh memory costs a page fault every 4 KB, which can take longer than the work."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from loomlet.arrays import Array, aligned

SLAB = 64 << 20  # blocks are cut from slabs, since NumPy asks for huge pages under large arrays


class _Lease(np.ndarray):
    """A block on loan. It is dropped with the last view of the array, saved for autograd or not."""

    block: np.ndarray
    home: list[np.ndarray]

    def __del__(self) -> None:
        self.home.append(self.block)


class Arena:
    def __init__(self) -> None:
        self.free: defaultdict[int, list[np.ndarray]] = defaultdict(list)  # by size; the last is the warmest
        self.uncut = threading.local()

    def cut(self, size: int) -> np.ndarray:
        slab = getattr(self.uncut, "slab", None)
        if slab is None or len(slab) < size:
            slab = aligned((max(size, SLAB),), np.uint8)
        self.uncut.slab = slab[size:]
        return slab[:size]

    @contextmanager
    def lending(self) -> Iterator[None]:
        """Take the place of the common arena, for the calling thread."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current = ContextVar("arena", default=Arena())  # noqa: B039 (it is meant to be shared)


def empty(*shape: int, dtype: Any = None) -> Array:
    """An uninitialised array that starts on a cache line and has a spare one after it. By default, an fp32 tensor."""
    arena, count = _current.get(), math.prod(shape)
    # Sizes are 1.25 · 2^n, so that batches just over and under a round size use the same blocks.
    size = (320 << (count * (4 if dtype is None else dtype.itemsize) // 320).bit_length()) + 64
    home = arena.free[size]
    try:
        block = home.pop()  # atomic, so threads never get the same block
    except IndexError:
        block = arena.cut(size)
    lease = block.view(_Lease)
    lease.block, lease.home = block, home
    if isinstance(dtype, np.dtype):
        return np.frombuffer(lease.data, dtype, count).reshape(shape)  # a plain view would hold the slab, not the lease
    import torch

    return torch.frombuffer(lease, dtype=dtype or torch.float32, count=count).resize_(shape)


def is_lent(x: np.ndarray) -> bool:
    """Whether `empty` gave this array, or one that it is a view of."""
    return is_lent(x.base) if isinstance(x.base, np.ndarray) else isinstance(getattr(x.base, "obj", None), _Lease)


def release() -> None:
    """Give the memory back to the system; what is still on loan follows when it returns."""
    _current.get().free.clear()
    _current.get().uncut.slab = None
