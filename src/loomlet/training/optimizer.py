"""Adam, AdamW, Adamax and Muon, with clipping and a running average of the weights."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from loomlet import ops
from loomlet.config.recipe import OptimizerConfig
from loomlet.errors import LoomletError
from loomlet.models.layers import Linear
from loomlet.models.module import Module


def _depth(name: str, top: int) -> int:
    """Of a single stack's parameter: 0 under the blocks, a block's number from 1, and `top` for a head's."""
    block = re.match(r"stack\.blocks\.(\d+)", name)
    return int(block[1]) + 1 if block else top if name.startswith("heads.") else 0


def _of(names: list[str], tensors: Mapping[str, Tensor]) -> list[Tensor]:
    return [tensors[name] for name in names]


class Optimizer:
    def __init__(self, network: Module, config: OptimizerConfig) -> None:
        self.config, everything = config, dict(network.named_parameters())
        for prefix in config.freeze:
            if not any(name.startswith(prefix) for name in everything):
                parts = sorted({".".join(name.split(".")[:2]) for name in everything})
                raise LoomletError(
                    f"optimizer.freeze: no parameter starts with {prefix!r}. There are: {', '.join(parts)}."
                )
        top = max(_depth(name, 0) for name in everything) + 1
        if config.freeze_layers >= top:
            raise LoomletError(
                f"optimizer.freeze_layers is {config.freeze_layers}, and the single stack has {top - 1} blocks."
            )
        self.shares = {  # of the rate
            name: config.head_boost
            if re.match(r"heads\..*\.out\.", name)
            else config.layer_decay ** max(0, top - 1 - _depth(name, top))
            for name in everything
        }
        for name, weight in everything.items():
            low = config.freeze_layers and _depth(name, top) <= config.freeze_layers
            weight.requires_grad_(weight.requires_grad and not low and not name.startswith(config.freeze))
        self.weights = {name: weight for name, weight in everything.items() if weight.requires_grad}
        if not self.weights:
            raise LoomletError("optimizer.freeze leaves nothing to train.")

        # Muon takes the blocks' matrices, each projection of a fused one by itself. Adam takes the rest.
        self.muon = {
            f"{name}.weight": layer.fused
            for name, layer in network.named_modules()
            if config.name == "muon" and isinstance(layer, Linear)
        }
        # With no averaging, the average is the weight itself, and costs no memory traffic.
        self.average = {name: w.detach().clone() if config.average else w.detach() for name, w in self.weights.items()}
        self.first = {name: torch.zeros_like(weight) for name, weight in self.weights.items()}
        self.second = {name: torch.zeros_like(x) for name, x in self.first.items() if name not in self.muon}
        self.updates = dict.fromkeys(self.weights, 0)  # an idle head falls behind

    def tensors(self) -> dict[str, Tensor]:
        groups = {"average": self.average if self.config.average else {}, "first": self.first, "second": self.second}
        return {f"{group}/{name}": x for group, members in groups.items() for name, x in members.items()}

    @torch.no_grad()
    def step(self, rate: float) -> bool:
        """Apply and clear the gradients. A parameter without one stays as it is. False if they are not finite."""
        gradients = {name: weight.grad for name, weight in self.weights.items() if weight.grad is not None}
        for weight in self.weights.values():
            weight.grad = None
        norm = math.sqrt(ops.squared_norm(list(gradients.values())))
        if not math.isfinite(norm):
            return False
        clip, alike = self.config.clip, defaultdict(list)
        scale = clip / norm if clip and norm > clip else 1.0
        for name, gradient in gradients.items():
            self.updates[name] += 1
            shape = (len(gradient) // self.muon[name], gradient.shape[1]) if name in self.muon else None
            alike[shape, gradient.dim() > 1, self.shares[name], self.updates[name]].append(name)
        for (shape, *_), names in alike.items():
            if shape:
                self._muon(names, _of(names, gradients), shape, scale, rate)
            else:
                self._adam(names, _of(names, gradients), scale, rate)
        return True

    def _move(self, name: str, rate: float, boost: float) -> ops.Move:
        config, rate = self.config, rate * self.shares[name]
        decays = self.weights[name].dim() > 1 and config.name in ("adamw", "muon")
        blend = 1 / max(1.0, config.average * self.updates[name])
        return ops.Move(rate * boost, 1 - rate * config.weight_decay * decays, blend)

    def _adam(self, names: list[str], gradients: list[Tensor], scale: float, rate: float) -> None:
        config, count, (beta1, beta2) = self.config, self.updates[names[0]], self.config.betas
        penalty = config.weight_decay if gradients[0].dim() > 1 and config.name in ("adam", "adamax") else 0.0
        rule = ops.AdamRule(scale, penalty, beta1, beta2, config.eps, config.name == "adamax", 1 / (1 - beta2**count))
        weights, averages, firsts, seconds = (
            _of(names, x) for x in (self.weights, self.average, self.first, self.second)
        )
        ops.adam(
            weights, averages, gradients, firsts, seconds, rule, self._move(names[0], rate, 1 / (1 - beta1**count))
        )

    def _muon(
        self, names: list[str], gradients: list[Tensor], shape: tuple[int, int], scale: float, rate: float
    ) -> None:
        """Matrices of one shape at once (Jordan et al. 2024)."""
        engine, rows = ops.engine(), [len(gradient) for gradient in gradients]
        stack = torch.empty(sum(rows), shape[1], dtype=engine.dtype, device=engine.device)
        ops.nesterov(gradients, _of(names, self.first), scale, self.config.momentum, list(stack.split(rows)))
        directions = ops.orthogonalise(stack.view(-1, *shape), self.config.newton_steps).view_as(stack).split(rows)
        boost = 0.2 * math.sqrt(max(shape))  # makes a step as large as Adam's, so one rate serves both
        move = self._move(names[0], rate, boost)
        ops.descend(_of(names, self.weights), _of(names, self.average), list(directions), move)

    @contextmanager
    def using(self, values: dict[str, Tensor]) -> Iterator[None]:
        """Let the network run on other values of its trained weights for a while."""
        own = {name: weight.data for name, weight in self.weights.items()}
        for name, weight in self.weights.items():
            weight.data = values[name]
        try:
            yield
        finally:
            for name, weight in self.weights.items():
                weight.data = own[name]
