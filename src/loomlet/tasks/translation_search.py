"""The best output for each of many sources, searched in batches."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from loomlet import ops
from loomlet.config.generation import DecodingConfig, Lengths
from loomlet.decoding.beam import Hypothesis, beam_search
from loomlet.decoding.stepper import Stepper
from loomlet.ops.beams import Rules
from loomlet.ops.carrying import MORE_BEAM, Carrying, Demands
from loomlet.packing import Ragged
from loomlet.runtime.replay import borrowed
from loomlet.runtime.workers import by_length, each_batch
from loomlet.store.folder import Bundle

BATCH_ROWS = 240  # over all beams; more, and the logits leave the cache


class Source(NamedTuple):
    ids: list[int]
    demands: Demands | None


def search(bundle: Bundle, sources: list[Source], config: DecodingConfig, lengths: Lengths) -> list[Hypothesis]:
    """Sources of like length finish together, and so share a batch. Those with demands have batches of their own."""
    start, end, positions = bundle.target.start, bundle.target.end, bundle.config.model.max_positions
    assert start is not None and end is not None
    if bundle.config.model.recurrent:
        from loomlet.decoding.recurrent_stepper import RecurrentStepper
    kind: Any = RecurrentStepper if bundle.config.model.recurrent else Stepper

    def search_batch(chosen: list[int]) -> Iterable[tuple[int, Hypothesis]]:
        batch, demands = Ragged.of([sources[i].ids for i in chosen]), [x for i in chosen if (x := sources[i].demands)]
        caps = np.maximum(batch.lengths + np.maximum(batch.lengths, 50), lengths.min_tokens + 1)
        caps = np.minimum(np.full_like(caps, lengths.max_tokens) if lengths.max_tokens else caps, positions)
        reserved = bundle.stand_ins.reserved if demands else []
        banned = [token for token in bundle.target.unwritable if token not in reserved]
        rules = Rules(start, end, banned, shortest=max(lengths.min_tokens, 1))
        carrying = Carrying(demands, end, reserved) if demands else None
        with borrowed(bundle.network, kind) as stepper:
            best = beam_search(stepper, batch, caps, rules, config, carrying)
        for i, each in enumerate(demands):
            best[i] = best[i]._replace(tokens=each.completed(best[i].tokens))
        return zip(chosen, best, strict=True)

    batches = []
    for marked in True, False:
        group = [i for i, source in enumerate(sources) if bool(source.demands) == marked]
        rows = BATCH_ROWS * (1 if ops.engine().replays else 2) // (config.beam + MORE_BEAM * marked)
        batches += [[group[i] for i in x] for x in by_length([len(sources[i].ids) for i in group], 32 * rows, rows)]
    found = dict(chain.from_iterable(each_batch(search_batch, batches)))
    return [found[i] for i in range(len(sources))]
