"""The processes that train one model together: this one alone, unless `torch.distributed` is set up."""

import torch
from torch import Tensor, distributed


def _together() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def rank() -> int:
    return distributed.get_rank() if _together() else 0


def count() -> int:
    return distributed.get_world_size() if _together() else 1


def add_up(*tensors: Tensor | None) -> None:
    """Replace each tensor by its sum over the processes."""
    for tensor in tensors if _together() else ():
        if tensor is not None:
            distributed.all_reduce(tensor)


def agree(value: float) -> float:
    """The largest of the processes' values, for decisions that they must all take alike."""
    if not _together():
        return value
    shared = torch.tensor(value, dtype=torch.float64)
    distributed.all_reduce(shared, distributed.ReduceOp.MAX)
    return float(shared)
