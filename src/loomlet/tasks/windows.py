"""Framing tokens for a single stack, and cutting a long text into windows that fit."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Self

from msgspec import Struct
from tokenizers import Tokenizer

from loomlet.config.words import WordsConfig
from loomlet.runtime.reading import Reading

Tokens = list[int]


class Frame(Struct, frozen=True):
    """The tokens that a tokenizer puts around one text or a pair, such as `[CLS] A [SEP] B [SEP]`."""

    opening: Tokens
    closing: Tokens  # of one text
    between: Tokens
    pair_closing: Tokens
    second_segment: int
    length: int  # of a whole window
    marker: int | None = None  # where tokens are bytes, that which starts a word, and stands for it

    @classmethod
    def of(cls, tokenizer: Tokenizer, length: int, words: WordsConfig | None = None) -> Self:
        one, pair = tokenizer.encode("a"), tokenizer.encode("a", "a")
        opening, closing = _around_texts(one.ids, one.sequence_ids, 1)
        _, between, pair_closing = _around_texts(pair.ids, pair.sequence_ids, 2)
        return cls(opening, closing, between, pair_closing, pair.type_ids[-1], length, words.marker if words else None)

    @property
    def room(self) -> int:
        return self.length - len(self.opening) - len(self.closing)

    @property
    def pair_room(self) -> int:
        return self.length - len(self.opening) - len(self.between) - len(self.pair_closing)

    def one(self, ids: Tokens) -> Reading:
        return self._by_words(Reading(self.opening + ids + self.closing))

    def pair(self, first: Tokens, second: Tokens) -> Reading:
        front, back = self.opening + first + self.between, second + self.pair_closing
        segments = [0] * len(front) + [self.second_segment] * len(back)
        return self._by_words(Reading(front + back, segments, None, len(front)))

    def _by_words(self, reading: Reading) -> Reading:
        if self.marker is None:
            return reading
        return reading._replace(wanted=[i for i, token in enumerate(reading.ids) if token == self.marker or not i])

    def windows(self, first: Tokens, second: Tokens | None = None) -> list[Reading]:
        """Windows of like length that hold every token between them."""
        if second is None:
            return [self.one(part) for part in parts(first, self.room)]
        if len(first) + len(second) <= self.pair_room:
            return [self.pair(first, second)]
        shorter = parts(min(first, second, key=len), self.pair_room // 2)
        longer = parts(max(second, first, key=len), self.pair_room - max(map(len, shorter)))
        firsts, seconds = (shorter, longer) if len(first) <= len(second) else (longer, shorter)
        count = max(len(firsts), len(seconds))
        return [self.pair(firsts[i * len(firsts) // count], seconds[i * len(seconds) // count]) for i in range(count)]

    def around(self, ids: Tokens, places: Sequence[int]) -> list[Reading]:
        """Overlapping windows that want each of the rising `places` once, with text on both sides of it."""
        margin = self.room // 8
        step = self.room - 2 * margin

        def start_for(place: int) -> int:
            return max(0, min((place - margin) // step * step, len(ids) - self.room))

        readings = []
        for start, inside in groupby(places, start_for):
            wanted = [place - start + len(self.opening) for place in inside]
            readings.append(self.one(ids[start : start + self.room])._replace(wanted=wanted))
        return readings


def parts(ids: Tokens, most: int) -> list[Tokens]:
    """As few parts of like length as fit."""
    if len(ids) <= most:
        return [ids]
    count = math.ceil(len(ids) / most)
    return [ids[i * len(ids) // count : (i + 1) * len(ids) // count] for i in range(count)]


def _around_texts(ids: Tokens, owners: list[int | None], texts: int) -> list[Tokens]:
    gaps: list[Tokens] = [[] for _ in range(texts + 1)]
    passed = 0
    for token, owner in zip(ids, owners, strict=True):
        if owner is None:
            gaps[passed].append(token)
        else:
            passed = owner + 1
    return gaps
