"""Batched beam search with the length penalty of Wu et al. 2016. A beam of one is greedy search."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loomlet import ops
from loomlet.config.recipe import DecodingConfig
from loomlet.packing import Ids, Ragged

from .carrying import MORE_BEAM, Carrying
from .constraints import Constraint
from .recurrent_stepper import RecurrentStepper
from .stepper import Stepper

# The length penalty lets a hypothesis gain by growing, in theory until the cap. Looking this many tokens ahead
# instead saves a quarter of the steps, and changed none of 4,056 validation outputs of four Multi30k models.
HORIZON = 4


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the start and the end
    log_probability: float
    finished: bool  # or else cut off at the length cap


def beam_search(stepper: Stepper | RecurrentStepper, sources: Ragged, caps: Ids, start: int, end: int,
                config: DecodingConfig, constraints: Sequence[Constraint] = (),
                carrying: Carrying | None = None) -> list[Hypothesis]:  # fmt: skip
    """The best output for each source, of at most `caps` tokens."""
    beam = config.beam + MORE_BEAM * bool(carrying)
    count, longest, shortest_cap = len(caps), int(caps.max()), int(caps.min())
    penalties = _penalties(config.length_penalty, longest)
    best: dict[int, Hypothesis] = {}
    best_scores = np.full(count, -np.inf)
    # The A sentences still being searched, and for each of their hypotheses its score and its row in the stepper.
    # A hypothesis that is out of the running has a score of -∞, and names another's row.
    active, scores, rows = np.arange(count), np.zeros((count, 1)), _grid(count, 1)
    tokens = np.full((count, longest + 1), start)  # of each row
    stepper.restart(sources)

    for length in range(1, longest + 1):
        # Expand: the best 2·beam extensions of each sentence, best first, as places in `totals` and `ids`.
        logits = stepper.step(tokens[:, length - 1].copy())
        for constrain in constraints:
            constrain(logits, length - 1)
        gains, ids = (x.cpu().numpy() for x in ops.likeliest(logits, min(2 * beam, logits.shape[1])))
        gains, ids = carrying.offers(logits, gains, ids) if carrying else (gains, ids)
        gains, ids, width = gains.take(rows, 0), ids.take(rows, 0), ids.shape[1]
        totals = (gains + scores[:, :, None]).reshape(len(active), -1)
        order = (-totals).argsort(1, kind="stable")
        order = carrying.ranked(totals, order, rows, beam) if carrying else order
        order = order[:, : 2 * beam if beam > 1 else 1] + _grid(*totals.shape)[:, :1]

        # Finish: an extension that ends competes with the best finished so far, and the others move up.
        if np.count_nonzero(ends := ids.take(order) == end):
            for sentence, place in zip(active[ends.nonzero()[0]].tolist(), order[ends].tolist(), strict=True):
                if (score := totals.item(place) / penalties.item(length)) > best_scores.item(sentence):
                    written = tokens[rows.item(place // width), 1:length].tolist()
                    best[sentence], best_scores[sentence] = Hypothesis(written, totals.item(place), True), score
            totals.put(order[ends], -np.inf)
            order = order.take(ends.argsort(1, kind="stable") + _grid(*order.shape)[:, :1])
        order = order[:, :beam]
        scores, ids, parents = totals.take(order), ids.take(order), rows.take(order // width)

        # Prune: a hypothesis is out at the cap, or once it could not win by ending soon.
        if best or length >= shortest_cap:
            for i in (caps == length).nonzero()[0].tolist():
                written = [*tokens[parents[i, 0], 1:length].tolist(), ids.item(i, 0)]
                best.setdefault(active.item(i), Hypothesis(written, scores.item(i, 0), False))
                scores[i] = -np.inf
            needed = best_scores.take(active) * penalties.take(np.minimum(length + HORIZON, caps))
            scores[scores <= needed[:, None]] = -np.inf
        live = scores > -np.inf
        rows, parents, ids = _grid(*live.shape), parents[live], ids[live]
        if not len(parents):
            break
        if len(parents) < live.size:
            going, rows = live.any(1), live.cumsum().reshape(live.shape) - 1
            active, caps, scores, rows = active[going], caps[going], scores[going], rows[going]
        tokens = tokens.take(parents, 0)
        tokens[:, length] = ids
        stepper.select(parents)
        if carrying:
            carrying.advance(parents, ids)

    return [best.get(i) or Hypothesis([], -np.inf, False) for i in range(count)]  # with all banned, there is none


@lru_cache(512)
def _grid(rows: int, columns: int) -> Ids:
    return np.arange(rows * columns).reshape(rows, columns)


@lru_cache
def _penalties(alpha: float, longest: int) -> NDArray[np.float64]:
    return ((5 + np.arange(longest + 1)) / 6) ** alpha
