"""ELMo (Peters et al. 2018): words from their characters, two LSTM stacks that never meet, and their mix."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from loomlet import ops
from loomlet.arrays import placed
from loomlet.config.model import ModelConfig
from loomlet.config.words import ElmoConfig
from loomlet.packing import Ids, Pack, Ragged, places_within

from .layers import Linear
from .module import Module, zeros
from .recurrence import Recurrent, Steps

PADDING, WORD_END, OPENING, CLOSING = range(256, 260)  # after the bytes; the last two are words of their own
SYMBOLS, LONGEST_WORD = 260, 48
Spelling = tuple[int, ...]


class Sentences(NamedTuple):
    """Words, with an opening and a closing one around each sentence."""

    spellings: list[Spelling]  # each different word once
    words: Ids  # [W], places in `spellings`
    lengths: Ids  # [B]
    of_token: Ids  # [T]: each byte's word, counting only the real ones

    @classmethod
    def of(cls, ids: Ids, offsets: Ids, marker: int) -> Sentences:
        begins = ids == marker
        begins[offsets[:-1]] = True
        starts, tokens, known = np.flatnonzero(begins), ids.tolist(), {(OPENING,): 0, (CLOSING,): 1}
        spans = pairwise([*starts.tolist(), len(ids)])
        words = [known.setdefault(tuple(tokens[start:end][: LONGEST_WORD + 1]), len(known)) for start, end in spans]
        framed = Ragged(np.array(words), np.diff(starts.searchsorted(offsets))).prepend(0).append(1)
        return cls(list(known), framed.ids, framed.lengths, begins.cumsum() - 1)


class CharacterEncoder(Module):
    def __init__(self, config: ElmoConfig, width: int) -> None:
        features = sum(config.filters)
        self.filters = [Linear(config.character_width * k, n) for k, n in enumerate(config.filters, 1)]
        highways = [Linear(features, features, fused=2) for _ in range(config.highways)]
        for highway in highways:
            highway.bias[features:] = -2  # its gate starts nearly shut
        self.highways, self.projection = highways, Linear(features, width)

    def forward(self, spellings: list[Spelling], table: Tensor) -> Tensor:
        """A filter starts at each symbol of a word, and reads padding past its end."""
        symbols, reach = Ragged.of(spellings).append(WORD_END), np.arange(len(self.filters))
        left = symbols.lengths.repeat(symbols.lengths) - places_within(symbols.lengths)
        ahead = symbols.ids.take(np.arange(len(left))[:, None] + reach, mode="clip")
        ids = placed(np.where(reach < left[:, None], ahead, PADDING).ravel(), table.device)
        windows, size = ops.embed(ids, table).view(len(left), -1), table.shape[1]
        found = torch.cat([layer(windows[:, : size * k], fp32=True) for k, layer in enumerate(self.filters, 1)], 1)
        places, starts = torch.arange(len(left), device=table.device), Pack.of(symbols.lengths, table.device).offsets
        x = F.embedding_bag(places, found, starts[:-1], mode="max").relu()
        for highway in self.highways:
            changed, gate = highway(x, fp32=True).chunk(2, 1)
            x = x.lerp(changed.relu(), gate.sigmoid())
        return self.projection(x, fp32=True)


class Elmo(Module):
    def __init__(self, model: ModelConfig, config: ElmoConfig) -> None:
        half = model.width // 2
        self.characters = CharacterEncoder(config, half)
        self.ahead, self.back = (
            [Recurrent("lstm", half, half, config.cells, config.clip) for _ in range(model.layers)] for _ in range(2)
        )

    def forward(self, sentences: Sentences, table: Tensor, dropout: float) -> list[list[Tensor]]:
        """For each direction, the words' own vectors and then each layer's states, [W, D / 2]."""
        words = ops.embed(placed(sentences.words, table.device), self.characters(sentences.spellings, table))
        pack, directions = Pack.of(sentences.lengths, table.device), []
        for stack in self.ahead, self.back:
            states, steps = [words], Steps.of(pack, backwards=stack is self.back)
            for depth, layer in enumerate(stack):
                onward = layer(ops.drop(states[-1], dropout), steps)
                states.append(onward + states[-1] if depth else onward)
            directions.append(states)
        return directions


class ScalarMix(Module):
    def __init__(self, layers: int) -> None:
        self.weights, self.scale = zeros(layers), zeros(1) + 1

    def forward(self, layers: list[Tensor]) -> Tensor:
        return (self.scale * self.weights.softmax(0)[:, None, None] * torch.stack(layers)).sum(0)


class WordSoftmax(Module):
    """The output layer that both directions share. Its first rows are the opening, the closing and any other word."""

    def __init__(self, words: int, width: int) -> None:
        self.table, self.bias = zeros(3 + words, width), zeros(3 + words)
