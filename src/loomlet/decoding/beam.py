"""Batched beam search with the length penalty of Wu et al. 2016. A beam of one is greedy search."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from loomlet import ops
from loomlet.config.recipe import DecodingConfig
from loomlet.packing import Ids, Ragged

from .constraints import Constraint
from .stepper import Stepper


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # without the start and the end
    log_probability: float
    finished: bool  # or else cut off at the length cap


def beam_search(stepper: Stepper, sources: Ragged, caps: Ids, start: int, end: int, config: DecodingConfig,
                constraints: Sequence[Constraint] = ()) -> list[Hypothesis]:  # fmt: skip
    """The best output for each source, of at most `caps` tokens."""

    def penalty(length: Ids | int) -> np.ndarray:
        return ((5 + np.asarray(length)) / 6) ** config.length_penalty

    beam, count = config.beam, len(caps)
    best: dict[int, Hypothesis] = {}
    best_scores = np.full(count, -np.inf)
    # The live hypotheses of the A sentences still being searched; at first each has one.
    active, scores, tokens = np.arange(count), np.zeros((count, 1)), np.full((count, 1, 1), start)
    stepper.clear()
    stepper.join(sources)

    while len(active):
        length, live, each = tokens.shape[2], tokens.shape[1], np.arange(len(active))[:, None]

        # Expand: the best 2·beam extensions of each sentence, best first.
        logits = stepper.step(np.ascontiguousarray(tokens[:, :, -1]).ravel())
        for constrain in constraints:
            constrain(logits, length - 1)
        width = min(2 * beam, logits.shape[1])
        gains, ids = (x.cpu().numpy().reshape(len(active), -1) for x in ops.likeliest(logits, width))
        totals = np.repeat(scores, width, 1) + gains
        order = np.argsort(-totals, 1, kind="stable")[:, : 2 * beam if beam > 1 else 1]
        totals, ids, parents = totals[each, order], ids[each, order], order // width

        # Finish: an extension that ends competes with the best finished so far.
        ended = np.where(ids == end, totals, -np.inf)
        for i in np.flatnonzero(ended.max(1) / penalty(length) > best_scores[active]):
            j = ended[i].argmax()
            best[active[i]] = Hypothesis(tokens[i, parents[i, j], 1:].tolist(), totals[i, j], finished=True)
            best_scores[active[i]] = totals[i, j] / penalty(length)

        # Prune: the best others stay live, until none of them can win.
        totals = np.where(ids == end, -np.inf, totals)
        kept = np.argsort(-totals, 1, kind="stable")[:, :beam]
        scores, parents = totals[each, kept], parents[each, kept]
        tokens = np.concatenate([tokens[each, parents], ids[each, kept, None]], 2)
        going = (length < caps[active]) & (scores[:, 0] / penalty(caps[active]) > best_scores[active])
        for i in np.flatnonzero(~going):
            best.setdefault(active[i], Hypothesis(tokens[i, 0, 1:].tolist(), scores[i, 0], finished=False))
        stepper.select((each * live + parents)[going].ravel())
        active, scores, tokens = active[going], scores[going], tokens[going]

    return [best[i] for i in range(count)]
