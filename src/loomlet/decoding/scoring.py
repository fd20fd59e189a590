"""How likely a model finds tokens that are given."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from loomlet import ops
from loomlet.models.network import Network
from loomlet.packing import Ids

MOST_LOGITS = 1 << 22  # held at a time


@torch.no_grad()
def token_scores(
    network: Network, states: Tensor, labels: Ids, *, guess: bool = False
) -> tuple[NDArray[np.float64], Ids]:
    """Each label's log-probability after its state. With `guess`, the likeliest token after each state too."""
    device, rows = ops.engine().device, max(48, MOST_LOGITS // network.vocab_size)
    scores, guesses = [], list[int]()
    for part, gold in zip(states.to(device).split(rows), torch.from_numpy(labels).to(device).split(rows), strict=True):
        logits = network.logits(part)
        scores.append(ops.likelihoods(logits, gold))
        guesses += ops.likeliest(logits, 1)[1].flatten().tolist() if guess else []
    return torch.cat(scores).cpu().double().numpy(), np.array(guesses, np.int64)
