"""The task `lm`: each token from those before it in its document."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from time import monotonic

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor

from loomlet.config.generation import Sampling
from loomlet.config.pretraining import PretrainingRecipe
from loomlet.data.batching import Batcher
from loomlet.data.raw_text import Piece, in_pieces
from loomlet.data.text_vocabularies import encoded
from loomlet.data.token_cache import Shelf
from loomlet.data.vocabulary import Vocabulary
from loomlet.messages import log
from loomlet.packing import Ids, Ragged
from loomlet.runtime.reading import Reading
from loomlet.store.bundles import StackBundle

from . import Scores
from .generating import begin, pieces
from .learning import in_parts, last_states, token_loss
from .lm_scores import language_model_scores

SAMPLE_TOKENS, SAMPLING_SHARE = 32, 0.01  # the second is of the run's time, at most


class Windows(Struct, frozen=True):
    readings: list[Reading]
    labels: Ids

    @property
    def tokens(self) -> int:
        return len(self.labels)

    predictions = tokens


def _windows(vocabulary: Vocabulary, text: Iterable[Piece], length: int) -> Iterator[tuple[int, list[int]]]:
    """Each document between its start and end tokens, cut into what a window reads. The last part has the end too."""
    assert vocabulary.start is not None and vocabulary.end is not None
    for document, run in groupby(encoded(vocabulary, text), itemgetter(0)):
        held = [vocabulary.start]
        for _, ids in run:
            held += ids
            whole = (len(held) - 1) // length * length
            yield from ((document, held[start : start + length]) for start in range(0, whole, length))
            del held[:whole]
        yield document, [*held, vocabulary.end]


class LanguageTask:
    main_score: str | None = None

    def __init__(
        self, bundle: StackBundle, recipe: PretrainingRecipe, train: Iterable[Piece], valid: list[str], folder: Path
    ) -> None:
        self.bundle, self.recipe, self.valid_texts, self.next_sample = bundle, recipe, valid, 0.0
        self.train, self.valid = (
            Shelf(_windows(bundle.vocabulary, text, recipe.longest), folder) for text in (train, in_pieces(valid))
        )
        self.batcher = Batcher(self.train.count, lambda at: _read(self.train, at), recipe.batch, recipe.seed)
        self.epoch_tokens, self.validation_tokens = self.train.tokens, self.valid.tokens

    def batches(self, examples: Ids, progress: float, rng: np.random.Generator) -> list[Windows]:
        """A window in the midst of a document is moved at random after the first epoch, so that none repeats another.

        Half of the documents begin with no start token, as a prompt does.
        """
        starts, lengths, half = self.train.offsets[examples], _read(self.train, examples), self.recipe.longest // 2
        before, own, later = (self.train.documents[(examples + i).clip(max=self.train.count)] for i in (-1, 0, 2))
        bare = (before != own) & (lengths > 1) & (rng.random(len(examples)) < 0.5)
        moving = (before == own) & (own == later) & (self.batcher.epoch > 0)
        starts += bare + moving * rng.integers(-half, half, len(examples))
        return self._batches(self.train.stretches(starts, lengths - bare + 1))

    def _batches(self, tokens: Ragged) -> list[Windows]:
        return [
            Windows([Reading(ids[:-1].tolist()) for ids in part], np.concatenate([ids[1:] for ids in part]))
            for part in in_parts(tokens.split(), lambda ids: len(ids) - 1, self.bundle.config.model)
        ]

    def loss(self, batch: Windows, scale: float) -> Tensor:
        network = self.bundle.network
        states, _ = last_states(network, batch.readings, self.recipe.batch.recompute)
        return token_loss(network, states, batch.labels, scale)

    @torch.no_grad()
    def validation_loss(self) -> float:
        every = np.arange(self.valid.count)
        lengths, loss = _read(self.valid, every), 0.0
        for chosen in np.array_split(every, min(len(every), 1 + self.valid.tokens // 2048)):
            tokens = self.valid.stretches(self.valid.offsets[chosen], lengths[chosen] + 1)
            loss += sum(float(self.loss(batch, 1 / lengths.sum())) for batch in self._batches(tokens))
        if np.isfinite(loss) and (began := monotonic()) > self.next_sample:
            log.info("Sample: %s", " ".join(self._sample().split()))
            self.next_sample = began + (monotonic() - began) / SAMPLING_SHARE
        return loss

    def _sample(self) -> str:
        config = Sampling(max_tokens=min(SAMPLE_TOKENS, self.recipe.longest - 1), seed=self.recipe.seed)
        return "".join(pieces(self.bundle, begin(self.bundle, [""], config)))

    @torch.no_grad()
    def scores(self, deadline: float, examples: int | None = None) -> Scores:
        return language_model_scores(self.bundle, self.valid_texts, stride=None, last_word=False, examples=0)


def _read(shelf: Shelf, windows: Ids) -> Ids:
    """How many tokens each reads."""
    return shelf.lengths(windows) - (shelf.documents[windows] != shelf.documents[windows + 1])
