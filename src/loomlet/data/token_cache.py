"""Tokenised pairs in memory-mapped files, so that memory does not grow with the corpus."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from loomlet.packing import Ids, Ragged, places_within

from .corpus import Pair
from .vocabulary import Vocabulary

SOURCE, TARGET = 0, 1
Item = TypeVar("Item")


def in_lists(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


class TokenCache:
    """Sequence 2i is the source of pair i, and sequence 2i + 1 its target."""

    def __init__(self, pairs: Iterable[Pair], source: Vocabulary, target: Vocabulary, longest: int,
                 folder: Path | None = None) -> None:  # fmt: skip
        self.count = self.empty = self.too_long = self.target_tokens = self.longest_source = 0
        # The files have no name, so nothing is left behind however the process ends.
        with tempfile.TemporaryFile(dir=folder) as ids, tempfile.TemporaryFile(dir=folder) as offsets:
            offsets.write(np.int64(0).tobytes())
            for chunk in in_lists(pairs, 4096):
                sources, targets = zip(*chunk, strict=True)
                whole = [pair for pair in zip(source.encode(sources), target.encode(targets), strict=True) if all(pair)]
                kept = Ragged.of([side for pair in whole if max(map(len, pair)) <= longest for side in pair])
                offsets.write((ids.tell() // 4 + kept.lengths.cumsum()).tobytes())
                ids.write(kept.ids.astype(np.int32).tobytes())
                self.count += len(kept.lengths) // 2
                self.longest_source = int(kept.lengths[SOURCE::2].max(initial=self.longest_source))
                self.empty += len(chunk) - len(whole)
                self.too_long += len(whole) - len(kept.lengths) // 2
                self.target_tokens += int((kept.lengths[TARGET::2] + 1).sum())
            ids.write(bytes(4))  # an empty file cannot be mapped
            self.ids = np.asarray(np.memmap(ids, np.int32, "r"))
            self.offsets = np.asarray(np.memmap(offsets, np.int64, "r"))

    def lengths(self, pairs: Ids, side: Ids | int) -> Ids:
        return self.offsets[2 * pairs + side + 1] - self.offsets[2 * pairs + side]

    def sequences(self, pairs: Ids, side: Ids | int) -> Ragged:
        lengths = self.lengths(pairs, side)
        places = np.repeat(self.offsets[2 * pairs + side], lengths) + places_within(lengths)
        return Ragged(self.ids[places].astype(np.int64), lengths)
