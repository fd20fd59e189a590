"""Batched beam search with the length penalty of Wu et al. 2016. A beam of one is greedy search."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from loomlet import ops
from loomlet.arrays import Array
from loomlet.config.generation import DecodingConfig
from loomlet.ops.beams import Rules
from loomlet.ops.carrying import MORE_BEAM, Carrying
from loomlet.packing import Ids, Ragged

from .stepper import Stepper

if TYPE_CHECKING:
    from .recurrent_stepper import RecurrentStepper


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the start and the end
    log_probability: float
    finished: bool  # or else cut off at the length cap


def beam_search(stepper: Stepper | RecurrentStepper, sources: Ragged, caps: Ids, rules: Rules, config: DecodingConfig,
                carrying: Carrying | None = None) -> list[Hypothesis]:  # fmt: skip
    """The best output for each source, of at most `caps` tokens."""
    beam = config.beam + MORE_BEAM * bool(carrying)
    beams = ops.Beams(caps, _penalties(config.length_penalty, int(caps.max())), beam, rules)

    def choose(logits: Array) -> None:
        ops.ban(beams, logits)
        offers = ops.likeliest(logits, min(2 * beam, logits.shape[1]))
        ops.extend_beams(beams, *(ops.offers(carrying, beams, logits, *offers) if carrying else offers))

    stepper.restart(sources)
    while True:
        choose(stepper.step(beams.tokens[beams.live]))
        if ops.engine().replays and isinstance(stepper, Stepper):
            stepper.run_ahead(beams, choose)
        if not len(rows := beams.origins):
            return _outputs(beams)
        stepper.select(rows)


def _outputs(beams: ops.Beams) -> list[Hypothesis]:
    parents, tokens, found = beams.parents.data, beams.tokens.data, []
    for sentence in range(len(beams.caps)):
        written, node = [], sentence
        while parents[node] >= 0:
            written.append(tokens[node])
            node = parents[node]
        finished = tokens[sentence] == beams.rules.end and bool(written)  # with every token banned, nothing is written
        found.append(
            Hypothesis(written[finished:][::-1], beams.scores.item(sentence) if written else -np.inf, finished)
        )
    return found


@lru_cache
def _penalties(alpha: float, longest: int) -> NDArray[np.float32]:
    return (((5 + np.arange(longest + 1)) / 6) ** alpha).clip(max=1e30).astype(np.float32)
