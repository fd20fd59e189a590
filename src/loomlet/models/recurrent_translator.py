"""The recurrent translator with attention of Luong et al. 2015, which the Transformer replaced."""

from collections.abc import Callable

import torch
from torch import Tensor

from loomlet import ops
from loomlet.arrays import as_numpy, placed
from loomlet.config.model import ModelConfig
from loomlet.packing import Pack, places_within

from .block import Packed
from .layers import Linear
from .network import Network
from .recurrence import BothWays, Recurrent, State, Steps, first_rows

Attend = Callable[[Tensor], Tensor]  # each row's mix of its source, for its query
Step = Callable[[Tensor, Tensor, list[State], Attend], tuple[Tensor, list[State]]]


class RecurrentTranslator(Network):
    def __init__(self, config: ModelConfig, source_vocab_size: int, vocab_size: int) -> None:
        super().__init__(config, {"source": source_vocab_size, "target": vocab_size, "output": vocab_size})
        kind, width = str(config.recurrent), config.width
        self.encoder = [BothWays(kind, 2 * width if i else width, width) for i in range(config.layers)]
        self.decoder = [Recurrent(kind, width if i else 2 * width, width) for i in range(config.decoder_layers)]
        self.bridge, self.combine = Linear(2 * width, width), Linear(2 * width, width)
        self.keys_values = Linear(2 * width, width, fused=2)

    def embedded(self, ids: Tensor, use: str) -> Tensor:
        scale = self.config.width**0.5 if self.config.scale_embeddings else 1.0
        return ops.drop(ops.embed(ids, self.table(use), scale), self.config.dropout).to(ops.engine().dtype)

    def encode(self, ids: Tensor, pack: Pack) -> tuple[Tensor, Pack]:
        """[S] -> the memory, [S, 2D]."""
        x = self.embedded(ids, "source")
        for layer in self.encoder:
            x = ops.drop(layer(x, pack), self.config.dropout)
        return x, pack

    def begin(self, memory: Tensor, pack: Pack) -> tuple[Tensor, list[State]]:
        """The decoder's first feed and states, from where each direction of the encoder ended."""
        ahead, back = memory.chunk(2, 1)
        start = self.bridge(torch.cat([ahead[pack.offsets[1:] - 1], back[pack.offsets[:-1]]], 1), activation="tanh")
        return torch.zeros_like(start), [(start, start.float())] * len(self.decoder)

    def stepper(self) -> Step:
        """From a token's embedding, the last output and the states, to the next output and states."""
        layers = [(layer.input.repeated(), layer.stepper()) for layer in self.decoder]
        combine = self.combine.repeated("tanh")

        def step(embedded: Tensor, fed: Tensor, states: list[State], attend: Attend) -> tuple[Tensor, list[State]]:
            x, onward = torch.cat([embedded, first_rows(fed, len(embedded))], 1), []
            for (project, advance), state in zip(layers, states, strict=True):
                onward.append(advance(project(x), state))
                x = onward[-1][0]
            return ops.drop(combine(torch.cat([attend(x), x], 1)), self.config.dropout), onward

        return step

    def decode(self, ids: Tensor, context: Packed) -> Tensor:
        """[T] -> [T, D]."""
        assert context.memory
        (memory, sources), steps, device = context.memory, Steps.of(context.pack), ids.device
        starts, lengths = (as_numpy(x[steps.sequences]) for x in (sources.offsets, sources.lengths))
        memory = ops.embed(placed(starts.repeat(lengths) + places_within(lengths), device), memory)
        sources, queries = Pack.of(lengths, device), Pack.of([1] * len(lengths), device)
        (fed, states), keys_values, step, outputs = (
            self.begin(memory, sources),
            self.keys_values(memory),
            self.stepper(),
            [],
        )

        def attend(q: Tensor) -> Tensor:
            nonlocal keys_values
            going = sources.first(len(q))
            keys_values = first_rows(keys_values, len(going.positions))
            return ops.attend(q, queries.first(len(q)), 1, self.config.attention_dropout, memory=(keys_values, going))

        for embedded in self.embedded(ids[steps.tokens], "target").split(steps.sizes):
            fed, states = step(embedded, fed, states, attend)
            outputs.append(fed)
        return ops.embed(steps.back, torch.cat(outputs))
