"""What a beam search knows, and the plain definition of its step. It stays on the CPU, whatever the device."""

import numpy as np
from numpy.typing import NDArray

from loomlet.arrays import Array, as_numpy
from loomlet.packing import Ids, places_within

# The length penalty lets a hypothesis gain by growing, in theory until the cap. Looking this many tokens ahead
# instead saves a quarter of the steps, and changed none of 4,056 validation outputs of four Multi30k models.
HORIZON = 4


class Beams:
    """Each hypothesis is a node of a tree, with its last token and its log-probability.

    Node i is the best output so far of sentence i. The `live` nodes, the newest, are the rows being decoded.
    """

    def __init__(self, caps: Ids, penalties: NDArray[np.float32], beam: int, start: int, end: int) -> None:
        count, size = len(caps), 2 * len(caps) + beam * int(caps.sum())
        self.beam, self.end, self.length, self.live = beam, end, 0, slice(count, 2 * count)
        self.weighed = 2 * beam if beam > 1 else 1  # of each sentence's extensions
        self.caps, self.penalties, self.bests = caps, penalties, np.full(count, -np.inf, np.float32)
        self.parents, self.tokens, self.sentences = np.empty((3, size), np.int64)
        self.scores = np.zeros(size, np.float32)
        self.parents[: 2 * count], self.tokens[: 2 * count], self.sentences[self.live] = -1, start, np.arange(count)
        self.arrays = self.parents, self.tokens, self.sentences, self.scores, caps, penalties, self.bests
        self.addresses: list[int] = []  # of those, once the kernel has needed them


def extend_beams(beams: Beams, gains: Array, ids: Array, priorities: Array | None) -> int:
    live, width, length = beams.live, ids.shape[1], beams.length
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
    ended = first(1, weighed[tokens[weighed] == beams.end], totals)
    ended = ended[scores[ended] > beams.bests[owners[ended]]]
    keep(owners[ended], ended)
    beams.bests[owners[ended]] = scores[ended]
    going = first(beams.beam, weighed[tokens[weighed] != beams.end], keys)

    # Prune: a hypothesis is out at the cap, or once it could not win by ending soon.
    caps = beams.caps[owners[going]]
    cut = first(1, going[(caps == length) & (beams.parents[owners[going]] < 0)], keys)
    keep(owners[cut], cut)
    needed = beams.bests[owners[going]] * beams.penalties[np.minimum(length + HORIZON, caps)]
    going = going[(length < caps) & (totals[going] > needed)]
    keep(slice(live.stop, live.stop + len(going)), going)
    return len(going)
