"""BERT's two puzzles, made from documents: hidden tokens, and whether one passage follows another."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loomlet.data.raw_text import Piece
from loomlet.data.sentences import sentences
from loomlet.data.text_vocabularies import encoded
from loomlet.data.vocabulary import Vocabulary

from .windows import Tokens, parts


class Passage(NamedTuple):
    """Consecutive sentences that fit one window."""

    document: int
    sentences: list[Tokens]

    @property
    def ids(self) -> Tokens:
        return list(chain.from_iterable(self.sentences))

    def stretch(self, like: int, most: int) -> Tokens:
        """Its run of whole sentences that is nearest that length. As with any second part, the first is not in it."""
        bounds = np.cumsum([0, *map(len, self.sentences)])[len(self.sentences) > 1 :]
        lengths = bounds - bounds[:, None]
        misses = np.where((lengths > 0) & (lengths <= most), abs(lengths - like), np.inf)
        start, end = divmod(misses.argmin(), len(bounds))
        return self.ids[bounds[start] : bounds[end]]


def passages(vocabulary: Vocabulary, text: Iterable[Piece], room: int) -> Iterator[Passage]:
    cut = (Piece(piece.document, sentence) for piece in text for sentence in sentences(piece.text))
    for document, run in groupby(encoded(vocabulary, cut), itemgetter(0)):
        gathered, length = list[Tokens](), 0
        for sentence in (part for _, ids in run for part in parts(ids, room)):
            if length + len(sentence) > room:
                yield Passage(document, gathered)
                gathered, length = [], 0
            gathered.append(sentence)
            length += len(sentence)
        yield Passage(document, gathered)


def sentence_pairs(
    group: Sequence[Passage], room: int, rng: np.random.Generator
) -> Iterator[tuple[list[Tokens], int | None]]:
    """Each passage cut in two, labelled 0; or half the time 1, with the second part from elsewhere.

    That part is whole sentences of a like length, so its shape tells little. What cannot be cut has no label.
    """
    documents = np.array([passage.document for passage in group])
    for index, passage in enumerate(group):
        others = np.flatnonzero(documents != passage.document)
        others = others if len(others) else np.flatnonzero(abs(np.arange(len(group)) - index) > (len(group) > 3))
        if len(passage.sentences) < 2 or not len(others):
            yield [passage.ids], None
            continue
        cut, label = sum(map(len, passage.sentences[: rng.integers(1, len(passage.sentences))])), int(rng.integers(2))
        ids = passage.ids
        offers = (group[i].stretch(len(ids) - cut, room - cut) for i in rng.permutation(others)[:4] if label)
        false = next(filter(None, offers), None)
        yield [ids[:cut], false or ids[cut:]], int(bool(false))


def masked(
    ids: Tokens, mask: int, vocab_size: int, rng: np.random.Generator, share: float = 0.15,
    continues: NDArray[np.bool_] | None = None,
) -> tuple[Tokens, list[int]]:  # fmt: skip
    """The text as the model sees it, and the places picked: 80% masked, 10% random and 10% unchanged.

    With a table of the tokens that `continues` a word, whole words are picked.
    """
    seen, count = np.array(ids), max(1, int(share * len(ids) + rng.random()))
    words = np.arange(len(ids)) if continues is None else (~continues[seen]).cumsum()
    turns = rng.random(words[-1] + 1)[words]
    last = np.sort(turns)[count - 1]
    fewer, more = np.flatnonzero(turns < last), np.flatnonzero(turns <= last)  # the last word may overshoot
    places = fewer if len(fewer) and rng.uniform(len(fewer), len(more)) > count else more
    fate = rng.random(len(places))
    seen[places] = np.where(
        fate < 0.8, mask, np.where(fate < 0.9, rng.integers(vocab_size, size=len(places)), seen[places])
    )
    return seen.tolist(), places.tolist()


def word_continuers(vocabulary: Vocabulary) -> NDArray[np.bool_]:
    """For each token, whether it joins the word before it."""
    word = vocabulary.encode(["a"])[0]
    start = len(vocabulary.tokenizer.decode(word))
    texts = vocabulary.tokenizer.decode_batch([[*word, token] for token in range(vocabulary.largest_id() + 1)])
    return np.array([text[start : start + 1].isalnum() or text[start:].startswith("\ufffd") for text in texts])
