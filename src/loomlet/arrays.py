"""The little that differs between PyTorch's tensors and NumPy's arrays.

PyTorch takes longer to import than most commands take to run. A model in int8 is all kernels, so it runs on NumPy's
arrays, and the code that it passes through imports PyTorch only where it is handed a tensor.
"""

import math
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor, device

type Array = Tensor | Any  # or NumPy's; types are checked as for a tensor
type Place = device | str  # a device, or NUMPY
NUMPY = "numpy"
BF16 = np.dtype(np.uint16)  # NumPy has no such type, and only carries the bits
LINE = 64  # bytes


def place_of(x: Array) -> Place:
    return NUMPY if isinstance(x, np.ndarray) else x.device


def placed(array: NDArray[Any], place: Place) -> Array:
    """On the CPU it is no copy. A CUDA GPU is not waited for: its driver takes one."""
    if place == NUMPY:
        return array
    import torch

    tensor = torch.from_numpy(array).view(torch.bfloat16) if array.dtype == BF16 else torch.from_numpy(array)
    return tensor.to(place, non_blocking=str(place).startswith("cuda"))


def as_numpy(x: Array) -> NDArray[Any]:
    """bf16 becomes fp32."""
    if isinstance(x, np.ndarray):
        return np.left_shift(x, 16, dtype=np.uint32).view(np.float32) if x.dtype == BF16 else x
    return (x.float() if x.is_floating_point() else x).numpy(force=True)


def floats(like: Array, bf16: bool = False) -> Any:
    """fp32 or bf16, in that array's library."""
    if isinstance(like, np.ndarray):
        return BF16 if bf16 else np.dtype(np.float32)
    import torch

    return torch.bfloat16 if bf16 else torch.float32


def dense(x: Array | None) -> Any:
    return None if x is None else np.ascontiguousarray(x) if isinstance(x, np.ndarray) else x.contiguous()


def row_stride(x: Array) -> int:
    """In items, of a matrix whose rows are each in one piece."""
    strides = [stride // x.itemsize for stride in x.strides] if isinstance(x, np.ndarray) else x.stride()
    assert strides[1] == 1
    return strides[0]


def aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """An uninitialised array that starts on a cache line."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % LINE)


def no_grad() -> AbstractContextManager[Any]:
    if "torch" not in sys.modules:
        return nullcontext()
    import torch

    return torch.no_grad()
