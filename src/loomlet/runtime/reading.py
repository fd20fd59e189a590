"""Running a single stack over whole sequences."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from loomlet import ops
from loomlet.models.block import Packed
from loomlet.models.single import SingleStack
from loomlet.packing import Ragged

Result = TypeVar("Result")


class Reading(NamedTuple):
    """One sequence, framed, and no longer than the model's positions."""

    ids: Sequence[int]
    segments: Sequence[int] | None = None  # all 0 if not given
    wanted: Sequence[int] | None = None  # the places whose outputs are needed, at least one; all if not given


@torch.no_grad()
def read(
    network: SingleStack, readings: Sequence[Reading], head: str | None, keep: Callable[[int, Tensor], Result]
) -> list[Result]:
    """`keep(index, outputs)` for each reading, in order.

    The outputs are fp32 [wanted places, ...] on the CPU: the head's logits or, with no head, the last states.
    They are lent, so `keep` must copy what it needs. It may be called from several threads, in any order.
    """
    results, device = [], ops.engine().device
    for index, reading in enumerate(readings):
        ids, pack = Ragged.of([reading.ids]).on(device)
        has_segments = reading.segments is not None and network.config.segments > 1
        segments = torch.tensor(reading.segments, device=device) if has_segments else torch.zeros_like(ids)
        wanted = None if reading.wanted is None else torch.tensor(np.asarray(reading.wanted), device=device)
        states = network.decode(ids, Packed(pack), segments, wanted)
        results.append(keep(index, (network.outputs(head, states) if head else states).float().cpu()))
    return results
