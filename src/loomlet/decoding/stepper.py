"""The step-wise decoder under every search. Rows can join, branch and leave between steps."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from loomlet import ops
from loomlet.models.cache import Cache
from loomlet.models.translator import EncoderDecoder
from loomlet.packing import Ids, Ragged

# Changes logits [R, V] in place, given how many tokens each row has generated, [R].
Constraint = Callable[[Tensor, Tensor], None]


class Stepper:
    def __init__(self, model: EncoderDecoder, constraints: Sequence[Constraint] = ()) -> None:
        self.model, self.constraints, self.cache = model, constraints, Cache(model.decoder)

    @torch.no_grad()
    def join(self, sources: Ragged) -> None:
        """Add a row for each source, after the present rows."""
        self.cache.join(*self.model.encode(*sources.on(ops.engine().device)))

    def select(self, rows: Ids) -> None:
        """Go on with these rows, in this order. One named twice branches; one not named leaves."""
        self.cache.select(rows)

    @torch.no_grad()
    def step(self, tokens: Ids) -> Tensor:
        """Feed each row its latest token, and get the logits of the next, [R] -> [R, V]."""
        self.cache.advance()
        logits = self.model.logits(self.model.decode(torch.from_numpy(tokens).to(ops.engine().device), self.cache))
        for constrain in self.constraints:
            constrain(logits, self.cache.positions)
        return logits


def ban(tokens: Sequence[int]) -> Constraint:
    ids = torch.tensor(tokens, device=ops.engine().device)

    def constrain(logits: Tensor, generated: Tensor) -> None:
        logits.index_fill_(1, ids, -torch.inf)

    return constrain


def ban_first(token: int) -> Constraint:
    def constrain(logits: Tensor, generated: Tensor) -> None:
        logits[:, token].masked_fill_(generated == 0, -torch.inf)

    return constrain
