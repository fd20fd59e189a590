"""What a beam search knows, and the plain definition of its step. It stays on the CPU, whatever the device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loomlet.arrays import Array, as_numpy, placed
from loomlet.packing import Ids, places_within

from .engines import engine

# The length penalty lets a hypothesis gain by growing, in theory until the cap. Looking this many tokens ahead
# instead saves a quarter of the steps, and changed none of 4,056 validation outputs of four Multi30k models.
HORIZON = 4
# In `Beams.front`: the first node of the last step's rows, the range of the live ones, and their count of tokens.
BEFORE, FIRST, STOP, LENGTH = range(4)


class Rules(NamedTuple):
    """What a search's outputs start and end with, and what they may not hold."""

    start: int
    end: int
    banned: Sequence[int] = ()
    shortest: int = 0  # tokens before the end


class Beams:
    """Each hypothesis is a node of a tree, with its last token and its log-probability.

    Node i is the best output so far of sentence i. The `live` nodes, the newest, are the rows being decoded. All that
    changes is in arrays, so that kernels can take step after step.
    """

    def __init__(self, caps: Ids, penalties: NDArray[np.float32], beam: int, rules: Rules) -> None:
        count, size = len(caps), 2 * len(caps) + beam * int(caps.sum())
        self.beam, self.rules, self.banned = beam, rules, placed(np.array(rules.banned, np.int64), engine().place)
        self.weighed = 2 * beam if beam > 1 else 1  # of each sentence's extensions
        self.caps, self.penalties, self.bests = caps, penalties, np.full(count, -np.inf, np.float32)
        self.front = np.array([count, count, 2 * count, 0])  # by BEFORE, FIRST, STOP and LENGTH
        self.parents, self.tokens, self.sentences, self.met = np.empty((4, size), np.int64)  # the last is `Carrying`'s
        self.scores, live = np.zeros(size, np.float32), self.live
        self.parents[: live.stop], self.tokens[: live.stop], self.sentences[live] = -1, rules.start, np.arange(count)

    @property
    def live(self) -> slice:
        return slice(self.front.item(FIRST), self.front.item(STOP))

    @property
    def length(self) -> int:
        """Of the live hypotheses."""
        return self.front.item(LENGTH)

    @property
    def last_rows(self) -> int:
        """How many the last step had."""
        return self.front.item(FIRST) - self.front.item(BEFORE)

    @property
    def origins(self) -> Ids:
        """The row of the last step that each live hypothesis came from."""
        return self.parents[self.live] - self.front[BEFORE]


def ban(beams: Beams, logits: Array) -> None:
    logits[:, beams.banned] = -np.inf
    if beams.length < beams.rules.shortest:
        logits[:, beams.rules.end] = -np.inf


def extend_beams(beams: Beams, gains: Array, ids: Array, priorities: Array | None) -> None:
    live, width, length, end = beams.live, ids.shape[1], beams.length + 1, beams.rules.end
    totals, tokens = (as_numpy(gains) + beams.scores[live, None]).ravel(), as_numpy(ids).ravel()
    owners, keys = beams.sentences[live].repeat(width), totals if priorities is None else as_numpy(priorities)

    def first(count: int, places: Ids, keys: NDArray[np.float32]) -> Ids:
        """That many for each sentence, in order."""
        places = places[np.lexsort((-keys[places], owners[places]))]
        return places[places_within(np.bincount(owners[places])) < count]

    def keep(nodes: Ids | slice, places: Ids) -> None:
        beams.parents[nodes], beams.tokens[nodes] = live.start + places // width, tokens[places]
        beams.sentences[nodes], beams.scores[nodes] = owners[places], totals[places]

    # Finish: an extension that ends competes with the best finished so far, and the others move up.
    weighed, scores = first(beams.weighed, np.flatnonzero(totals > -np.inf), keys), totals / beams.penalties[length]
    ended = first(1, weighed[tokens[weighed] == end], totals)
    ended = ended[scores[ended] > beams.bests[owners[ended]]]
    keep(owners[ended], ended)
    beams.bests[owners[ended]] = scores[ended]
    going = first(beams.beam, weighed[tokens[weighed] != end], keys)

    # Prune: a hypothesis is out at the cap, or once it could not win by ending soon.
    caps = beams.caps[owners[going]]
    cut = first(1, going[(caps == length) & (beams.parents[owners[going]] < 0)], keys)
    keep(owners[cut], cut)
    needed = beams.bests[owners[going]] * beams.penalties[np.minimum(length + HORIZON, caps)]
    going = going[(length < caps) & (totals[going] > needed)]
    keep(slice(live.stop, live.stop + len(going)), going)
    beams.front[:] = live.start, live.stop, live.stop + len(going), length
