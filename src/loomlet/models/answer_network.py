"""MT-DNN's stochastic answer network (Liu et al. 2018), which classifies a pair in several steps of rereading."""

import torch
from torch import Tensor

from loomlet import ops
from loomlet.config.heads import HeadConfig
from loomlet.config.model import ModelConfig

from .layers import Linear
from .module import Module

STEPS, STEP_DROPOUT = 5, 0.1


class AnswerNetwork(Module):
    def __init__(self, model: ModelConfig, head: HeadConfig) -> None:
        self.dropout = head.dropout
        self.summary, self.query = Linear(model.width, 1), Linear(model.width, model.width)
        self.from_input, self.from_state = (Linear(model.width, model.width, fused=3) for _ in range(2))
        self.out = Linear(4 * model.width, head.outputs)

    def forward(self, states: Tensor, premise: Tensor, hypothesis: Tensor) -> Tensor:
        """From padded states [B, L, D] and each side's mask [B, L], the log-probabilities [B, labels]."""
        memory = ops.drop(states.flatten(0, 1).float(), self.dropout).view_as(states)

        def gathered(scores: Tensor, side: Tensor) -> Tensor:
            return (scores.masked_fill(~side, -torch.inf).softmax(1)[:, :, None] * memory).sum(1)

        state, steps = gathered(self.summary(memory.flatten(0, 1), fp32=True).view_as(premise), hypothesis), []
        for step in range(STEPS):
            x = gathered((memory * self.query(state, fp32=True)[:, None]).sum(2), premise)
            steps.append(self.out(torch.cat([x, state, (x - state).abs(), x * state], 1), fp32=True).log_softmax(1))
            state = self._next_state(x, state) if step < STEPS - 1 else state
        kept = ops.drop(torch.ones(len(states), STEPS, device=states.device), STEP_DROPOUT) > 0
        kept |= ~kept.any(1, keepdim=True)
        return (torch.stack(steps, 1) + (kept / kept.sum(1, keepdim=True)).log()[:, :, None]).logsumexp(1)

    def _next_state(self, x: Tensor, state: Tensor) -> Tensor:
        """A GRU cell."""
        (r, z, n), (u, v, w) = (
            self.from_input(x, fp32=True).chunk(3, 1),
            self.from_state(state, fp32=True).chunk(3, 1),
        )
        return torch.lerp((n + (r + u).sigmoid() * w).tanh(), state, (z + v).sigmoid())
