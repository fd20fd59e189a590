"""From pairs to batches: the held-out split, the token cache, the order, and augmentation."""

import numpy as np
import pytest

from loomlet.config.recipe import BatchConfig
from loomlet.data.augment import split_pieces
from loomlet.data.batching import Batcher, Cursor, shuffled
from loomlet.data.corpus import Corpus
from loomlet.data.token_cache import SOURCE, TARGET, TokenCache
from loomlet.data.vocabulary import learn_subwords
from loomlet.errors import LoomletError
from loomlet.packing import Ragged


@pytest.fixture(scope="module")
def vocabulary(pairs):
    return learn_subwords([text for pair in pairs for text in pair], 500)


def as_lists(text):
    return [part.tolist() for part in np.split(text.ids, text.lengths.cumsum()[:-1])]


def test_the_split_keeps_equal_sources_together_and_loses_nothing():
    rows = [(f"source {i % 300}" + " " * (i % 7), f"target {i}") for i in range(1000)]
    corpus = Corpus.survey(lambda: [*rows, (" ", "alone")], "rows")
    train, valid = corpus.split(seed=0)
    assert sorted([*train, *valid]) == sorted(rows)
    assert (train.count, valid.count, train.empty) == (len(list(train)), len(list(valid)), 1)
    assert 50 <= valid.count < 55
    assert not {source.strip() for source, _ in train} & {source.strip() for source, _ in valid}
    assert list(corpus.split(seed=1)[1]) != list(valid)


def test_sources_that_differ_only_in_their_tags_are_not_on_both_sides():
    rows = [(f"<inline:{i}>source {i % 300}</inline:{i}>", f"target {i % 300}") for i in range(900)]
    train, valid = Corpus.survey(lambda: rows, "rows").split(seed=0)
    assert not {target for _, target in train} & {target for _, target in valid}


def test_one_source_cannot_be_split():
    with pytest.raises(LoomletError, match="too few"):
        Corpus.survey(lambda: [("a", "b"), ("a", "c")], "rows").split(seed=0)


def test_the_cache_gives_back_what_fits_and_counts_the_rest(pairs, vocabulary):
    rows = pairs * 2
    cache = TokenCache(map(vocabulary.encode, [("x " * 99, "y"), *rows, ("\x00", "y")]), longest=90)
    assert (cache.count, cache.too_long, cache.empty) == (6000, 1, 1)
    chosen = np.array([5999, 0, 4095, 4096])
    for side in SOURCE, TARGET:
        assert as_lists(cache.sequences(chosen, side)) == vocabulary.encode([rows[i][side] for i in chosen])


@pytest.mark.parametrize("count", [1, 2, 17, 1024, 70_001])
def test_each_epoch_is_another_permutation(count):
    first, second = (shuffled(np.arange(count), count, 3, epoch) for epoch in (0, 1))
    assert sorted(first) == sorted(second) == list(range(count))
    if count > 1000:
        assert abs(np.corrcoef([first, second, np.arange(count), np.roll(first, 1)])[0, 1:]).max() < 0.1


@pytest.mark.parametrize("config", [BatchConfig(tokens=2000), BatchConfig(examples=32)])
def test_an_epoch_has_every_example_once_and_can_start_anywhere(config):
    lengths = np.random.default_rng(0).integers(1, 40, 40_000)
    batcher, cursor, batches = Batcher(len(lengths), lengths.take, config, seed=0), Cursor(), {}
    while not cursor.epoch:
        batches[cursor], cursor = batcher.next(cursor)
    assert sorted(np.concatenate(list(batches.values()))) == list(range(40_000))
    for batch in list(batches.values())[:-4]:
        assert len(batch) == 32 if config.examples else 1960 < lengths[batch].sum() <= 2000
    late = list(batches)[-9]
    assert Batcher(len(lengths), lengths.take, config, seed=0).next(late)[0].tolist() == batches[late].tolist()


@pytest.mark.parametrize("count", range(1000, 1100, 7))
def test_an_epochs_last_batches_are_of_about_the_usual_size(count):
    lengths = np.random.default_rng(count).integers(1, 40, count)
    batcher, cursor = Batcher(count, lengths.take, BatchConfig(tokens=2000), seed=0), Cursor()
    while not cursor.epoch:
        batch, cursor = batcher.next(cursor)
        assert 1400 < lengths[batch].sum() <= 2000


def test_split_pieces_spell_the_same_text(pairs, vocabulary):
    texts = [source for source, _ in pairs[:50]]
    whole = Ragged.of(vocabulary.encode(texts))
    split = split_pieces(whole, vocabulary.halves, 0.5, 256, np.random.default_rng(0))
    assert len(split.ids) > 1.2 * len(whole.ids)
    assert [vocabulary.decode(ids) for ids in as_lists(split)] == texts
