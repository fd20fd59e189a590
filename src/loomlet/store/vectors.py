"""Static word vectors as a model, and word2vec's text format."""

from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from loomlet.arrays import placed
from loomlet.config.heads import StackConfig
from loomlet.config.model import ModelConfig
from loomlet.config.words import WordsConfig
from loomlet.data.text import read_lines
from loomlet.data.words import listed_words
from loomlet.errors import LoomletError
from loomlet.files import replacing
from loomlet.models.single import SingleStack

from .bundles import StackBundle, Stored

FORMAT = "Word vectors have a word and its numbers on each line, split by spaces. A model is given by its folder."


def as_model(words: Sequence[str], vectors: NDArray[np.float32], files: list[Path]) -> Stored:
    """Any other word is zeros."""
    model = ModelConfig(width=vectors.shape[1], heads=1, layers=1, max_positions=512, dropout=0)
    config = StackConfig(model=model, causal=False, vocab_size=1 + len(words), words=WordsConfig())
    bundle = StackBundle(config, SingleStack(config), listed_words(words))
    return Stored(bundle, files, lambda: {"embeddings.shared": placed(np.insert(vectors, 0, 0, axis=0), "cpu")})


def read_vectors(path: Path) -> Stored:
    """The first line may give their number and width, as word2vec's does and GloVe's does not."""
    lines = (
        (number, line.replace("\t", " ").rstrip(" ")) for number, line in enumerate(read_lines(path), 1) if line.strip()
    )
    head = list(islice(lines, 2))
    width, promised = head[-1][1].count(" ") if head else 0, None
    if width and len(sizes := head[0][1].split()) == 2 and sizes[0].isdecimal() and sizes[1].isdecimal():
        (promised, width), head = map(int, sizes), head[1:]
    found, count = dict[str, NDArray[np.float32]](), 0
    for number, line in chain(head, lines):
        word, *numbers = line.rsplit(" ", width)
        try:
            vector = np.array(numbers, np.float32)
        except ValueError:
            vector = np.zeros(0, np.float32)
        if not width or len(vector) != width or not np.isfinite(vector).all():
            raise LoomletError(f"{path}, line {number} is not a word and {width or 'its'} numbers. {FORMAT}")
        found.setdefault(word, vector)
        count += 1
    if not found or promised not in (None, count):
        raise LoomletError(f"{path} has {count:,} vectors, and should have {promised or 'some'}. {FORMAT}")
    return as_model(list(found), np.stack(list(found.values())), [path])


def write_vectors(path: Path, words: Sequence[str], vectors: NDArray[np.float32]) -> None:
    numbers = " %.6g" * vectors.shape[1]
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f"{len(words)} {vectors.shape[1]}\n")
        file.writelines(f"{word}{numbers % tuple(row.tolist())}\n" for word, row in zip(words, vectors, strict=True))
