"""Batched beam search with the length penalty of Wu et al. 2016. A beam of one is greedy search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from loomlet import ops
from loomlet.config.recipe import DecodingConfig
from loomlet.packing import Ids, Ragged

from .constraints import Constraint
from .stepper import Stepper

# The length penalty lets a hypothesis gain by growing, in theory until the cap. Looking this many tokens ahead
# instead saves a quarter of the steps, and changed none of 4,056 validation outputs of four Multi30k models.
HORIZON = 4


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # without the start and the end
    log_probability: float
    finished: bool  # or else cut off at the length cap


def beam_search(stepper: Stepper, sources: Ragged, caps: Ids, start: int, end: int, config: DecodingConfig,
                constraints: Sequence[Constraint] = ()) -> list[Hypothesis]:  # fmt: skip
    """The best output for each source, of at most `caps` tokens."""

    beam, count, shortest_cap = config.beam, len(caps), caps.min()
    penalties = _penalties(config.length_penalty, int(caps.max()))
    best: dict[int, Hypothesis] = {}
    best_scores = np.full(count, -np.inf)
    # The A sentences still being searched have equally many live hypotheses, a row each; at first, one.
    active, scores, tokens = np.arange(count), np.zeros((count, 1)), np.full((count, caps.max() + 1), start)
    stepper.clear()
    stepper.join(sources)

    for length in range(1, caps.max() + 1):
        # Expand: the best 2·beam extensions of each sentence, best first.
        logits = stepper.step(tokens[:, length - 1].copy())
        for constrain in constraints:
            constrain(logits, length - 1)
        width = min(2 * beam, logits.shape[1])
        gains, ids = (x.numpy(force=True) for x in ops.likeliest(logits, width))
        totals = (gains + scores.reshape(-1, 1)).reshape(len(active), -1)
        order = (-totals).argsort(1, kind="stable")[:, : 2 * beam if beam > 1 else 1]
        order = order + np.arange(0, totals.size, totals.shape[1])[:, None]

        # Finish: an extension that ends competes with the best finished so far, and the others move up.
        if (ends := ids.take(order) == end).any():
            for i, place in zip(ends.nonzero()[0].tolist(), order[ends].tolist(), strict=True):
                sentence, total = active[i], totals.item(place)
                if total / penalties[length] > best_scores[sentence]:
                    best[sentence] = Hypothesis(tokens[place // width, 1:length].tolist(), total, finished=True)
                    best_scores[sentence] = total / penalties[length]
            totals.put(order[ends], -np.inf)
            order = order[np.arange(len(order))[:, None], ends.argsort(1, kind="stable")]
        order = order[:, :beam]

        # Prune: a sentence is done at its cap, or when no live hypothesis could win by ending soon.
        if best or length >= shortest_cap:
            hopes = totals.take(order[:, 0]) / penalties[np.minimum(length + HORIZON, caps)]
            going = (hopes > best_scores[active]) & (length < caps)
            if not going.all():
                for sentence, place in zip(active[~going].tolist(), order[~going, 0].tolist(), strict=True):
                    if sentence not in best:
                        written = [*tokens[place // width, 1:length].tolist(), ids.item(place)]
                        best[sentence] = Hypothesis(written, totals.item(place), finished=False)
                active, caps, order = active[going], caps[going], order[going]
                if not len(active):
                    break
        order = order.ravel()
        parents = order // width
        scores, tokens = totals.take(order), tokens.take(parents, 0)
        tokens[:, length] = ids.take(order)
        stepper.select(parents)

    return [best[i] for i in range(count)]


@lru_cache
def _penalties(alpha: float, longest: int) -> NDArray[np.float64]:
    return ((5 + np.arange(longest + 1)) / 6) ** alpha
