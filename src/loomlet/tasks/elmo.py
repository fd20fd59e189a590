"""The task `elmo`: each word of a sentence from those before it, and from those after it."""

import math
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor

from loomlet import ops
from loomlet.arrays import placed
from loomlet.config.pretraining import PretrainingRecipe
from loomlet.data.batching import Batcher
from loomlet.data.raw_text import Piece, in_pieces
from loomlet.data.sentences import sentences
from loomlet.data.text_vocabularies import encoded
from loomlet.data.token_cache import Shelf
from loomlet.data.words import MARKER, words_of
from loomlet.errors import LoomletError
from loomlet.models.elmo import CLOSING, LONGEST_WORD, OPENING, Sentences, WordSoftmax
from loomlet.models.word_stack import WordStack
from loomlet.packing import Ids, Ragged
from loomlet.store.bundles import StackBundle

from . import Scores

OTHER = 2  # the row of any word that is not in the vocabulary
BYTES_A_WORD = 5  # with its marker


class Words(Struct, frozen=True):
    sentences: Sentences
    labels: Ids  # [W], rows of the softmax

    @property
    def tokens(self) -> int:
        """The words and the sentences' ends."""
        return len(self.labels) - len(self.sentences.lengths)

    @property
    def predictions(self) -> int:
        return 2 * self.tokens


class BothLosses:
    def __init__(self, bundle: StackBundle) -> None:
        """The head's window is the words at which a sentence is cut."""
        self.bundle, self.longest = bundle, bundle.config.heads["elmo"].window or 1
        spelt = (tuple(ids[: LONGEST_WORD + 1]) for ids in bundle.vocabulary.encode(bundle.config.heads["elmo"].labels))
        self.rows = {(OPENING,): 0, (CLOSING,): 1} | {word: row for row, word in enumerate(spelt, OTHER + 1)}

    def spelt(self, text: Iterable[Piece]) -> Iterator[tuple[int, list[int]]]:
        found = ((piece.document, words_of(each)) for piece in text for each in sentences(piece.text))
        cut = (Piece(number, " ".join(part)) for number, words in found for part in batched(words, self.longest))
        return encoded(self.bundle.vocabulary, cut)

    def batch(self, spelt: Ragged) -> Words:
        found = Sentences.of(spelt.ids, np.append(0, spelt.lengths.cumsum()), MARKER)
        return Words(found, np.array([self.rows.get(word, OTHER) for word in found.spellings])[found.words])

    def batches_of(self, documents: Iterable[str]) -> Iterator[Words]:
        spelt = (ids for _, ids in self.spelt(in_pieces(documents)))
        return (self.batch(Ragged.of(group)) for group in batched(spelt, 200))

    def loss(self, batch: Words, scale: float) -> Tensor:
        network, words = self.bundle.network, batch.sentences.words
        stack, softmax, dropout = network.stack, network.heads["elmo"], network.config.dropout
        assert isinstance(stack, WordStack) and stack.elmo and isinstance(softmax, WordSoftmax)
        (*_, ahead), (*_, back) = stack.elmo(batch.sentences, network.table("input"), dropout)
        before, after = np.flatnonzero(words != 1), np.flatnonzero(words != 0)  # all but closings; all but openings
        places = placed(np.append(before, len(words) + after), ahead.device)
        states = ops.drop(ops.embed(places, torch.cat([ahead, back])), dropout).to(ops.engine().dtype)
        labels = placed(batch.labels[np.append(after, before)], ahead.device)
        return ops.output_loss(states, softmax.table, softmax.bias, labels, scale=scale)

    @torch.no_grad()
    def scored(self, batches: Iterable[Words]) -> Scores:
        """The perplexity is of both directions, for each word and sentence's end. All unknown words count as one."""
        sums = [
            (float(self.loss(each, 0.5)), each.tokens, (each.labels == OTHER).sum(), len(each.sentences.lengths))
            for each in batches
        ]
        if not sums:
            raise LoomletError("There is nothing to score: the text has no words.")
        loss, tokens, unknown, count = np.sum(sums, 0).tolist()
        scores = {
            "perplexity": math.exp(min(loss / tokens, 700)),
            "loss": loss / tokens,
            "unknown": 100 * unknown / tokens,
        }
        return scores | {"tokens": int(tokens), "examples": int(count)}


class ElmoTask(BothLosses):
    main_score: str | None = None

    def __init__(
        self, bundle: StackBundle, recipe: PretrainingRecipe, train: Iterable[Piece], valid: list[str], folder: Path
    ) -> None:
        super().__init__(bundle)
        self.train, self.valid = Shelf(self.spelt(train), folder), list(self.batches_of(valid))
        self.batcher = Batcher(
            self.train.count, lambda at: 1 + self.train.lengths(at) // BYTES_A_WORD, recipe.batch, recipe.seed
        )
        self.epoch_tokens = self.train.count + self.train.tokens // BYTES_A_WORD
        self.validation_tokens = sum(batch.tokens for batch in self.valid)

    def batches(self, examples: Ids, progress: float, rng: np.random.Generator) -> list[Words]:
        return [self.batch(self.train.sequences(examples))]

    def validation_loss(self) -> float:
        return self.scored(self.valid)["loss"]

    def scores(self, deadline: float, examples: int | None = None) -> Scores:
        return self.scored(self.valid)
