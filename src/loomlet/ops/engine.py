"""How operations run: the device, precision, threads and kernels in force."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Literal

import torch

_forked = False


@dataclass(frozen=True, kw_only=True)
class Engine:
    device: str = "cpu"
    dtype: torch.dtype = torch.float32  # of products; weights, sums and the residual stream stay fp32
    threads: int = 1
    path: Literal["kernels", "cuda", "plain"] = "plain"
    products: Literal["tiles", "library"] = "library"
    int16: bool = False  # large products round their fp32 inputs to this
    int8: bool = False  # the model's weights are `Quantised`, and `dtype` is what passes between its layers
    graphs: bool = False  # decoding steps are captured as CUDA graphs

    @property
    def replays(self) -> bool:
        """Whether a forward pass is kernels alone, and so can be recorded."""
        return self.int8 and self.products == "tiles"

    def start_worker(self) -> None:
        """Put this engine in force, on one core, for the rest of a new thread's life."""
        _current.set(replace(self, threads=1))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Put this engine in force for the calling thread. A backward pass belongs inside too."""
        active = replace(self, threads=1) if _forked else self
        token, threads = _current.set(active), torch.get_num_threads()
        _set_threads(active.threads)
        try:
            yield
        finally:
            _set_threads(threads)
            _current.reset(token)


_current = ContextVar("engine", default=Engine())  # noqa: B039 (an Engine is frozen)
engine = _current.get


def _set_threads(count: int) -> None:
    if count != torch.get_num_threads():  # setting it empties oneDNN's caches
        torch.set_num_threads(count)


def _after_fork() -> None:
    """OpenMP's threads do not survive a fork, and waiting for them would hang: a child uses one."""
    global _forked
    _forked = True
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
