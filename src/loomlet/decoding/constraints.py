"""What a search may not write."""

from collections.abc import Callable, Sequence

import numpy as np

from loomlet import ops
from loomlet.arrays import Array, placed

# Changes logits [R, V] in place, given how many tokens the rows have generated.
Constraint = Callable[[Array, int], None]


def ban(tokens: Sequence[int], until: float = np.inf) -> Constraint:
    """For good, or `until` that many tokens have been generated."""
    ids = placed(np.array(tokens, np.int64), ops.engine().place)

    def constrain(logits: Array, generated: int) -> None:
        if generated < until:
            logits[:, ids] = -np.inf

    return constrain
