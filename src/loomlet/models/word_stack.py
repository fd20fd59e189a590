"""ELMo or static word vectors in the place of a stack of blocks, so that the same heads and tasks serve them."""

import numpy as np
import torch
from torch import Tensor

from loomlet import ops
from loomlet.arrays import as_numpy, placed
from loomlet.config.model import ModelConfig
from loomlet.config.words import WordsConfig
from loomlet.packing import Pack

from .block import Packed
from .elmo import Elmo, ScalarMix, Sentences
from .layers import Linear
from .module import Module
from .recurrence import BothWays


class WordStack(Module):
    recompute = False  # it has no blocks to run again

    def __init__(self, model: ModelConfig, words: WordsConfig) -> None:
        self.dropout, self.marker = model.dropout, words.marker or 0
        self.elmo = Elmo(model, words.elmo) if words.elmo else None
        self.mix = ScalarMix(1 + model.layers) if words.elmo else None
        self.reader = BothWays("lstm", model.width, words.reader) if words.reader else None
        self.merge = Linear(2 * words.reader, model.width) if words.reader else None

    def forward(self, ids: Tensor, table: Tensor, context: Packed, _: Tensor | None, wanted: Tensor | None) -> Tensor:
        """[T] -> [T, D], or the `wanted` rows of that. Each of a word's tokens gets the word's state."""
        pack = context.pack
        if self.elmo and self.mix:
            sentences = Sentences.of(as_numpy(ids), as_numpy(pack.offsets), self.marker)
            layers = [torch.cat(both, 1) for both in zip(*self.elmo(sentences, table, 0.0), strict=True)]
            real, words = (placed(x, ids.device) for x in (np.flatnonzero(sentences.words > 1), sentences.of_token))
            x, pack = self.mix([layer[real] for layer in layers]), Pack.of(sentences.lengths - 2, ids.device)
            wanted = words if wanted is None else words[wanted]
        else:
            x = ops.embed(ids, table)
        if self.reader and self.merge:
            x = self.merge(ops.drop(self.reader(ops.drop(x, self.dropout), pack), self.dropout), fp32=True)
        return x if wanted is None else ops.embed(wanted, x)
