"""One vector for each text, or for each of its words."""

from collections.abc import Sequence
from copy import replace

import numpy as np
from numpy.typing import NDArray

from loomlet.config.heads import EmbeddingConfig
from loomlet.data.word_spans import PLAIN_WORDS
from loomlet.runtime.reading import Outputs, Reading
from loomlet.store.bundles import StackBundle

from .head import Floats, read_windows
from .tag import first_pieces
from .windows import Frame


def embed(bundle: StackBundle, frame: Frame, texts: Sequence[str], config: EmbeddingConfig) -> NDArray[np.float32]:
    """[texts, width]. A long text's windows are averaged, or with `max` pooling give their maximum."""
    frame = replace(frame, length=min(frame.length, config.window or frame.length))
    pool = np.maximum if config.pooling == "max" else np.add

    def narrowed(reading: Reading) -> Reading:
        ends = {"first": (0,), "last": (len(reading.ids) - 1,)}
        return Reading(reading.ids, None, ends.get(config.pooling, reading.wanted))

    def keep(_: int, states: Outputs) -> tuple[Floats, int]:
        return pool.reduce(states), len(states)

    tokens = bundle.vocabulary.encode(texts)
    windows = [[narrowed(reading) for reading in frame.windows(ids) if reading.ids] for ids in tokens]
    vectors = np.zeros((len(texts), bundle.config.model.width), np.float32)
    counts = np.ones((len(texts), 1), np.float32)
    for index, pooled in enumerate(read_windows(bundle, windows, None, keep)):
        if len(pooled) == 1:
            vectors[index], counts[index] = pooled[0]
        elif pooled:
            vectors[index], counts[index] = pool.reduce([vector for vector, _ in pooled]), sum(n for _, n in pooled)
    if config.pooling != "max":
        vectors /= counts
    if config.normalise:
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors


def embed_words(bundle: StackBundle, frame: Frame, text: str) -> tuple[list[str], NDArray[np.float32]]:
    """A word's vector is the last state of its first piece."""
    encoding = bundle.vocabulary.tokenizer.encode(text, add_special_tokens=False)
    words = PLAIN_WORDS.pre_tokenize_str(text)
    firsts = first_pieces(encoding.offsets, [span for _, span in words])
    found = [(word, place) for (word, _), place in zip(words, firsts, strict=True) if place is not None]
    places, rows = np.unique(np.array([place for _, place in found], np.int64), return_inverse=True)
    (states,) = read_windows(bundle, [frame.around(encoding.ids, places.tolist())], None, lambda _, x: x.copy())
    return [word for word, _ in found], np.concatenate([np.zeros((0, bundle.config.model.width), np.float32), *states])[
        rows
    ]
