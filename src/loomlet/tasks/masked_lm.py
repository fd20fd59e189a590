"""The task `masked-lm`: hidden tokens from both sides, and whether a passage's second part follows its first."""

from collections.abc import Iterable
from itertools import batched, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor
from torch.nn import functional as F

from loomlet import ops
from loomlet.arrays import placed
from loomlet.config.pretraining import PretrainingRecipe
from loomlet.data.batching import Batcher
from loomlet.data.raw_text import Piece, in_pieces
from loomlet.data.token_cache import Shelf
from loomlet.packing import Ids
from loomlet.runtime.reading import Reading
from loomlet.store.bundles import StackBundle

from . import Scores
from .fill import mask_of
from .head import Head
from .learning import in_parts, last_states, token_loss
from .masked_scores import masked_scores
from .masking import Passage, masked, passages, sentence_pairs, word_continuers
from .windows import Tokens

SHORT_SHARE = 0.1  # of the passages are cut short, as most texts for fine-tuning are


class Puzzle(NamedTuple):
    reading: Reading  # it wants the picked places, after the first token if it is a pair
    hidden: Tokens
    follows: int | None


class Puzzles(Struct, frozen=True):
    puzzles: list[Puzzle]
    pair_weight: float  # of a pair's loss, in picked tokens, so that the two mean losses are added

    @property
    def tokens(self) -> int:
        return sum(len(puzzle.reading.ids) for puzzle in self.puzzles)

    @property
    def predictions(self) -> int:
        return sum(len(puzzle.hidden) for puzzle in self.puzzles)


class MaskedTask:
    main_score: str | None = None

    def __init__(
        self, bundle: StackBundle, recipe: PretrainingRecipe, train: Iterable[Piece], valid: list[str], folder: Path
    ) -> None:
        self.bundle, self.recipe, self.valid_texts, self.head = bundle, recipe, valid, Head.of(bundle, "masked_lm")
        self.pairs = recipe.masking.next_sentence
        frame, vocabulary = self.head.frame, bundle.vocabulary
        framing = frame.length - (frame.pair_room if self.pairs else frame.room)
        self.room, self.mask = recipe.longest - framing, mask_of(self.head)
        self.continues = word_continuers(vocabulary) if recipe.masking.whole_words else None
        self.vocab_size = len(vocabulary)
        self.train = Shelf(map(_flattened, passages(vocabulary, train, self.room)), folder)
        self.batcher = Batcher(self.train.count, lambda at: self.train.lengths(at) + framing, recipe.batch, recipe.seed)
        held, rng = passages(vocabulary, in_pieces(valid), self.room), np.random.default_rng(0)
        groups = batched(held, 1 + 2048 // self.room)
        self.valid = [batch for group in groups for batch in self._batches([([p.ids], None) for p in group], rng)]
        self.epoch_tokens = self.train.tokens
        self.validation_tokens = sum(batch.tokens for batch in self.valid) * (1 + self.pairs)

    def batches(self, examples: Ids, progress: float, rng: np.random.Generator) -> list[Puzzles]:
        tokens, documents = self.train.sequences(examples), self.train.documents[examples]
        group = list(map(_unflattened, documents, tokens.split(), strict=True))
        for index in np.flatnonzero(rng.random(len(group)) < SHORT_SHARE):
            passage = group[index]
            group[index] = passage._replace(sentences=passage.sentences[: rng.integers(len(passage.sentences)) + 1])
        texts = sentence_pairs(group, self.room, rng) if self.pairs else (([each.ids], None) for each in group)
        return self._batches(list(texts), rng)

    def _batches(self, texts: list[tuple[list[Tokens], int | None]], rng: np.random.Generator) -> list[Puzzles]:
        puzzles = [self._puzzle(*each, rng) for each in texts]
        weight = sum(len(puzzle.hidden) for puzzle in puzzles) / len(puzzles)
        parts = in_parts(puzzles, lambda puzzle: len(puzzle.reading.ids), self.bundle.config.model)
        return [Puzzles(part, weight) for part in parts]

    def _puzzle(self, sides: list[Tokens], follows: int | None, rng: np.random.Generator) -> Puzzle:
        frame, ids, cut = self.head.frame, [token for side in sides for token in side], len(sides[0])
        seen, places = masked(ids, self.mask, self.vocab_size, rng, self.recipe.masking.share, self.continues)
        reading = frame.one(seen) if follows is None else frame.pair(seen[:cut], seen[cut:])
        wanted = [len(frame.opening) + place + len(frame.between) * (place >= cut) for place in places]
        return Puzzle(reading._replace(wanted=[0] * (follows is not None) + wanted), [ids[i] for i in places], follows)

    def loss(self, batch: Puzzles, scale: float) -> Tensor:
        network, puzzles = self.bundle.network, batch.puzzles
        states, _ = last_states(network, [puzzle.reading for puzzle in puzzles], self.recipe.batch.recompute)
        first = [x for each in puzzles for x in [True] * (each.follows is not None) + [False] * len(each.hidden)]
        firsts, picked = (placed(np.flatnonzero(np.equal(first, x)), states.device) for x in (True, False))
        hidden = np.concatenate([puzzle.hidden for puzzle in puzzles])
        loss = token_loss(network, network.heads["masked_lm"](ops.embed(picked, states)), hidden, scale)
        if not len(firsts):
            return loss
        gold = torch.tensor([each.follows for each in puzzles if each.follows is not None], device=states.device)
        logits = network.outputs("next_sentence", ops.embed(firsts, states))
        return loss + F.cross_entropy(logits, gold, reduction="sum") * scale * batch.pair_weight

    @torch.no_grad()
    def validation_loss(self) -> float:
        """Of the hidden tokens alone, which are the same every time."""
        count = sum(batch.predictions for batch in self.valid)
        return sum(float(self.loss(batch, 1 / count)) for batch in self.valid)

    @torch.no_grad()
    def scores(self, deadline: float, examples: int | None = None) -> Scores:
        following = Head.of(self.bundle, "next_sentence") if self.pairs else None
        return masked_scores(self.head, following, self.valid_texts, 0, lambda *_: None)


def _flattened(passage: Passage) -> tuple[int, Tokens]:
    """On the shelf, each sentence's first token has its bits inverted."""
    return passage.document, [x for first, *rest in passage.sentences for x in (~first, *rest)]


def _unflattened(document: int, marked: Ids) -> Passage:
    ids, starts = np.where(marked < 0, ~marked, marked).tolist(), np.flatnonzero(marked < 0).tolist()
    return Passage(document, [ids[start:end] for start, end in pairwise([*starts, len(ids)])])
