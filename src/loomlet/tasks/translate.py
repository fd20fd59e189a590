"""The translation task: pairs into batches, and batches into a loss."""

import time
from copy import replace
from pathlib import Path

import numpy as np

from loomlet import ops
from loomlet.arrays import Array, placed
from loomlet.config.recipe import LossConfig, Recipe
from loomlet.data.augment import Placeholders, split_pieces
from loomlet.data.batching import Batcher, shuffled
from loomlet.data.corpus import Corpus
from loomlet.data.token_cache import SOURCE, TARGET, TokenCache
from loomlet.errors import LoomletError
from loomlet.packing import Ids
from loomlet.store.folder import Bundle, Translating

from . import Scores
from .pair_batches import PairBatch, decoder_states, label_scores
from .translating import translate
from .translation_scores import bleu_metric, corpus_scores


def pair_loss(network: Translating, batch: PairBatch, config: LossConfig, scale: float) -> Array:
    if config.consistency:  # a second copy gets other dropout masks
        batch = PairBatch(batch.source + batch.source, batch.inputs + batch.inputs, batch.labels + batch.labels)
        scale /= 2
    states = decoder_states(network, batch)
    labels = placed(batch.labels.ids, states.device)
    return ops.output_loss(states, network.table("output"), network.output_bias, labels,
                           smoothing=config.smoothing, consistency=config.consistency, scale=scale)  # fmt: skip


def mean_loss(bundle: Bundle, pairs: TokenCache) -> float:
    """Cross-entropy a token, with no smoothing."""
    total = 0.0
    for chosen in np.array_split(np.arange(pairs.count), min(pairs.count, 1 + pairs.target_tokens // 2048)):
        batch = PairBatch.of(bundle, pairs.sequences(chosen, SOURCE), pairs.sequences(chosen, TARGET))
        total -= float(label_scores(bundle.network, batch).sum())
    return total / pairs.target_tokens


class TranslationTask:
    main_score: str | None = "bleu"

    def __init__(self, bundle: Bundle, recipe: Recipe, train: Corpus, valid: Corpus, folder: Path) -> None:
        self.recipe, self.valid_pairs = recipe, list(valid)
        self.train, self.valid = (
            TokenCache(bundle.stand_ins.encode_pairs(pairs), recipe.longest, folder)
            for pairs in (train, self.valid_pairs)
        )
        for name, cache in ("training", self.train), ("validation", self.valid):
            if not cache.count:
                raise LoomletError(
                    f"Every {name} pair is longer than {recipe.longest} tokens. Put one sentence on each line, "
                    "or raise batch.max_length and model.max_positions."
                )
        self.batcher = Batcher(
            self.train.count, lambda pairs: self.train.lengths(pairs, TARGET) + 1, recipe.batch, recipe.seed
        )
        # A model loses its way in a text much longer than any that it has seen.
        longest = min(recipe.longest, max(32, self.train.longest_source * 3 // 2))
        longest = max(longest, bundle.config.longest) if recipe.backbone else longest
        self.bundle = replace(bundle, config=replace(bundle.config, longest=longest))
        self.validation_tokens = self.valid.target_tokens
        if recipe.augment.placeholders:
            sample = np.linspace(0, self.train.count - 1, min(self.train.count, Placeholders.SAMPLE), dtype=np.int64)
            sources, targets = (self.train.sequences(sample, side) for side in (SOURCE, TARGET))
            self.placeholders = Placeholders(sources, targets, bundle.target)

    def batches(self, examples: Ids, progress: float, rng: np.random.Generator) -> list[PairBatch]:
        augment, longest = self.recipe.augment, self.recipe.longest
        reverse = (rng.random(len(examples)) < 0.5) & (progress < augment.reverse)
        source = self.train.sequences(examples, np.where(reverse, TARGET, SOURCE))
        target = self.train.sequences(examples, np.where(reverse, SOURCE, TARGET))
        if augment.placeholders:
            share = augment.placeholders * (2 if progress < augment.reverse else 1)
            places = shuffled(examples, self.train.count, self.recipe.seed + 1, self.batcher.epoch)
            for i in np.flatnonzero((places < share * self.train.count) & ~reverse).tolist():  # the same in any batch
                own = np.random.default_rng([self.recipe.seed, self.batcher.epoch, examples[i]])
                self.placeholders.add(source.sequence(i), target.sequence(i), own)
        if augment.subword_dropout:
            source = split_pieces(source, self.bundle.source.halves, augment.subword_dropout, longest, rng)
            target = split_pieces(target, self.bundle.target.halves, augment.subword_dropout, longest, rng)
        return [PairBatch.of(self.bundle, source, target, reverse)]

    def loss(self, batch: PairBatch, scale: float) -> Array:
        return pair_loss(self.bundle.network, batch, self.recipe.loss, scale)

    def validation_loss(self) -> float:
        return mean_loss(self.bundle, self.valid)

    def scores(self, deadline: float, examples: int | None = None) -> Scores:
        loss, started, outputs = self.validation_loss(), time.monotonic(), list[str]()
        pairs, count = self.valid_pairs[:examples], examples or 32
        while sources := [source for source, _ in pairs[len(outputs) : len(outputs) + count]]:
            outputs += (each.text for each in translate(self.bundle, sources, self.recipe.decoding))
            affordable = (deadline - time.monotonic()) * len(outputs) / (time.monotonic() - started)
            count = int(min(affordable * 0.8, 1024)) if affordable > 20 else 0  # sacreBLEU needs the rest
        return corpus_scores(pairs[: len(outputs)], outputs, bleu_metric(self.valid_pairs)) | {"loss": loss}
