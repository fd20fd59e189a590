"""Running a single stack over whole sequences."""

from collections.abc import Callable, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loomlet import ops
from loomlet.arrays import Array, as_numpy
from loomlet.models.block import Packed
from loomlet.models.single import SingleStack
from loomlet.packing import Ids, Ragged, places_within

from .replay import Replayed, borrowed, pack_of
from .workers import by_length, each_batch

BATCH_TOKENS = 510
type Outputs = NDArray[np.float32]


class Reading(NamedTuple):
    """One sequence, framed, and no longer than the model's positions."""

    ids: Sequence[int]
    segments: Sequence[int] | None = None  # all 0 if not given
    wanted: Sequence[int] | None = None  # the places whose outputs are needed, at least one; all if not given
    second: int = 0  # where a pair's second text begins


def laid_out(network: SingleStack, batch: Sequence[Reading]) -> tuple[tuple[Ids, ...], list[int]]:
    """The ids, positions, offsets, segments and wanted places of a batch; and how many places each reading wants."""
    tokens = Ragged.of([each.ids for each in batch])
    wanted = Ragged.of([range(len(each.ids)) if each.wanted is None else each.wanted for each in batch])
    offsets, segments = np.append(0, tokens.lengths.cumsum()), np.zeros_like(tokens.ids)
    if network.config.segments > 1:
        for each, start in zip(batch, offsets, strict=False):
            segments[start : start + len(each.ids)] = 0 if each.segments is None else each.segments
    # The kernels check nothing.
    assert tokens.lengths.max() <= network.config.max_positions and tokens.ids.max() < network.vocab_size
    assert (wanted.ids < tokens.lengths.repeat(wanted.lengths)).all() and wanted.ids.min() >= 0
    assert segments.max() < max(network.config.segments, 1)
    places = wanted.ids + offsets[:-1].repeat(wanted.lengths)
    return (tokens.ids, places_within(tokens.lengths), offsets, segments, places), wanted.lengths.tolist()


def _forward(network: SingleStack, head: str | None, all_wanted: bool) -> Replayed:
    def forward(ids: Array, positions: Array, offsets: Array, segments: Array, wanted: Array) -> Array:
        context = Packed(pack_of(offsets, positions, network))
        states = network.decode(ids, context, segments, None if all_wanted else wanted)
        return network.outputs(head, states) if head else states

    return Replayed(forward, "TTBTW")


def read[Result](
    network: SingleStack, readings: Sequence[Reading], head: str | None, keep: Callable[[int, Outputs], Result]
) -> list[Result]:
    """`keep(index, outputs)` for each reading, in order.

    The outputs are [wanted places, ...]: the head's logits or, with no head, the last states.
    They are lent, so `keep` must copy what it needs. It may be called from several threads, in any order.
    """

    def read_batch(indices: list[int]) -> list[tuple[int, Result]]:
        batch = [readings[index] for index in indices]
        inputs, counts = laid_out(network, batch)
        with borrowed(network, _forward, head, all(each.wanted is None for each in batch)) as forward:
            outputs, spans = as_numpy(forward(*inputs)), pairwise(accumulate(counts, initial=0))
            return [(i, keep(i, outputs[start:end])) for i, (start, end) in zip(indices, spans, strict=True)]

    most = BATCH_TOKENS * (1 if ops.engine().replays else 4)
    batches = by_length([len(each.ids) for each in readings], most)
    results = dict(chain.from_iterable(each_batch(read_batch, batches)))
    return [results[index] for index in range(len(readings))]
