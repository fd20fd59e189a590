"""The processes that train one model together: this one alone, unless `torchrun` started it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed

from loomlet.errors import LoomletError


@contextmanager
def joined() -> Iterator[None]:
    """Meet the other processes, unless the program already has."""
    if _together():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def _together() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def rank() -> int:
    return distributed.get_rank() if _together() else 0


def count() -> int:
    return distributed.get_world_size() if _together() else 1


def add_up(*tensors: Tensor) -> None:
    """Replace each tensor by its sum over the processes."""
    _exchange(distributed.all_reduce(tensor, async_op=True) for tensor in tensors if _together())


def _exchange(messages: Iterable[Any]) -> None:
    try:
        for message in list(messages):
            message.wait()
    except RuntimeError as error:
        raise LoomletError("Another process has stopped. Go on from the last checkpoint with `resume`.") from error


def add_gradients(weights: Iterable[Tensor]) -> None:
    """A weight that no process has a gradient for is left with none."""
    if not _together():
        return
    weights = list(weights)
    add_up(holders := torch.tensor([int(weight.grad is not None) for weight in weights]))
    for weight, held in zip(weights, holders.tolist(), strict=True):
        if held and weight.grad is None:
            weight.grad = torch.zeros_like(weight)
    add_up(*(weight.grad for weight in weights if weight.grad is not None))


def gathered(value: float) -> list[float]:
    """Each process's value."""
    values = torch.zeros(count(), dtype=torch.float64)
    values[rank()] = value
    add_up(values)
    return values.tolist()


def agree(value: float) -> float:
    """The largest of the processes' values, for decisions that they must all take alike."""
    return max(gathered(value)) if _together() else value


def follow(tensors: Iterable[Tensor]) -> None:
    """Give every process the first one's values."""
    _exchange(distributed.broadcast(tensor, 0, async_op=True) for tensor in tensors if _together())
