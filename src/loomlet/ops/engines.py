"""How operations run: the device, precision, threads and kernels in force."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import replace
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from loomlet.arrays import BF16, NUMPY, Array, aligned

if TYPE_CHECKING:
    import torch

_forked = False
on_one_core = ContextVar("on_one_core", default=False)  # the caller has given the others work of their own


class Engine(Struct, frozen=True, kw_only=True):
    device: str = "cpu"
    bf16: bool = False  # of products; weights, sums and the residual stream stay fp32
    threads: int = 1
    path: Literal["kernels", "cuda", "plain"] = "plain"
    products: Literal["tiles", "library"] = "library"
    int16: bool = False  # large products round their fp32 inputs to this
    int8: bool = False  # the model's weights are `Quantised`, and bf16 is what passes between its layers
    graphs: bool = False  # decoding steps are captured as CUDA graphs
    gpu_memory: float = 0  # bytes

    @property
    def replays(self) -> bool:
        """Whether a forward pass is kernels alone, and so can be recorded."""
        return self.int8 and self.products == "tiles"

    @property
    def place(self) -> str:
        """Where a model's inputs go."""
        return NUMPY if self.replays else self.device

    @property
    def dtype(self) -> torch.dtype:
        import torch

        return torch.bfloat16 if self.bf16 else torch.float32

    def empty(self, *shape: int) -> Array:
        """An uninitialised array, in the place and the precision of what passes between layers."""
        if self.replays:
            return aligned(shape, BF16 if self.bf16 else "float32")
        import torch

        return torch.empty(shape, dtype=self.dtype, device=self.device)

    def start_worker(self) -> None:
        """Put this engine in force, on one core, for the rest of a new thread's life."""
        _current.set(replace(self, threads=1))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Put this engine in force for the calling thread. A backward pass belongs inside too."""
        active = replace(self, threads=1) if _forked or (self.replays and on_one_core.get()) else self
        token, threads = _current.set(active), _set_threads(active.threads)
        try:
            yield
        finally:
            _set_threads(threads)
            _current.reset(token)


_current = ContextVar("engine", default=Engine())  # noqa: B039 (an Engine is frozen)
engine = _current.get


def _set_threads(count: int | None) -> int | None:
    """PyTorch's, if it is in use. Gives the count before."""
    if not count or "torch" not in sys.modules:
        return None
    import torch

    if count != (before := torch.get_num_threads()):  # setting it empties oneDNN's caches
        torch.set_num_threads(count)
    return before


def _after_fork() -> None:
    """OpenMP's threads do not survive a fork, and waiting for them would hang: a child uses one."""
    global _forked
    _forked = True
    _set_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
