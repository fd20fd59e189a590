"""Reusable buffers. Fresh memory costs a page fault every 4 KB, which can take longer than the work."""

import math
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

_free: defaultdict[int, list[np.ndarray]] = defaultdict(list)  # by size; the last is the warmest


class _Lease(np.ndarray):
    """A block on loan. PyTorch drops it with the last view of the tensor, saved for autograd or not."""

    block: np.ndarray
    home: list[np.ndarray]

    def __del__(self) -> None:
        self.home.append(self.block)


def empty(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """An uninitialised tensor that starts on a cache line and has a spare one after it."""
    count = math.prod(shape)
    size = 1 << (count * dtype.itemsize - 1).bit_length()
    home = _free[size]
    try:
        block = home.pop()  # atomic, so threads never get the same block
    except IndexError:
        memory = np.empty(size + 128, dtype=np.uint8)
        block = memory[-memory.ctypes.data % 64 :]
    lease = block.view(_Lease)
    lease.block, lease.home = block, home
    return torch.frombuffer(lease, dtype=dtype, count=count).resize_(shape)


def release() -> None:
    """Give the memory back to the system; what is still on loan follows when it returns."""
    _free.clear()
