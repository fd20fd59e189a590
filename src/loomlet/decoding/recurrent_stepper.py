"""What beam search needs of a recurrent translator. A row's whole past is in its state."""

import torch
from torch import Tensor

from loomlet import ops
from loomlet.arrays import placed
from loomlet.models.recurrent_translator import RecurrentTranslator
from loomlet.packing import Ids, Ragged, Reach


class RecurrentStepper:
    def __init__(self, network: RecurrentTranslator) -> None:
        self.network, self.device = network, ops.engine().device

    @torch.no_grad()
    def restart(self, sources: Ragged) -> None:
        memory, pack = self.network.encode(*sources.on(self.device))
        self.fed, self.states = self.network.begin(memory, pack)
        self.keys_values, self.advance = self.network.keys_values(memory), self.network.stepper()
        self.reach = Reach(pack.offsets[:-1, None] + torch.arange(pack.longest, device=self.device), pack.lengths)

    def select(self, rows: Ids) -> None:
        chosen = placed(rows, self.device)
        self.fed, self.states = self.fed[chosen], [(output[chosen], memory[chosen]) for output, memory in self.states]
        self.reach = Reach(self.reach.slots[chosen], self.reach.lengths[chosen])

    @torch.no_grad()
    def step(self, tokens: Ids) -> Tensor:
        embedded = self.network.embedded(placed(tokens, self.device), "target")
        self.fed, self.states = self.advance(
            embedded, self.fed, self.states, lambda q: ops.attend_cached(q, self.keys_values, self.reach, 1)
        )
        return self.network.logits(self.fed)
