"""How likely a model finds tokens that are given."""

import numpy as np
from numpy.typing import NDArray

from loomlet import ops
from loomlet.arrays import Array, as_numpy, no_grad, place_of, placed
from loomlet.models.network import Network
from loomlet.packing import Ids

MOST_LOGITS = 1 << 22  # held at a time


def token_scores(
    network: Network, states: Array, labels: Ids, *, guess: bool = False
) -> tuple[NDArray[np.float64], Ids]:
    """Each label's log-probability after its state. With `guess`, the likeliest token after each state too."""
    scores, guesses, rows = np.empty(len(labels)), list[int](), max(48, MOST_LOGITS // network.vocab_size)
    for part in (slice(start, start + rows) for start in range(0, len(labels), rows)):
        with no_grad():
            logits = network.logits(states[part])
        scores[part] = as_numpy(ops.likelihoods(logits, placed(labels[part], place_of(logits))))
        guesses += ops.likeliest(logits, 1)[1].flatten().tolist() if guess else []
    return scores, np.array(guesses, np.int64)
