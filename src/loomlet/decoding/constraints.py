"""What a search may not write."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from loomlet import ops

# Changes logits [R, V] in place, given how many tokens the rows have generated.
Constraint = Callable[[Tensor, int], None]


def ban(tokens: Sequence[int], until: float = torch.inf) -> Constraint:
    """For good, or `until` that many tokens have been generated."""
    ids = torch.tensor(tokens, dtype=torch.int64, device=ops.engine().device)

    def constrain(logits: Tensor, generated: int) -> None:
        if generated < until:
            logits.index_fill_(1, ids, -torch.inf)

    return constrain
