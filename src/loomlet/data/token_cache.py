"""Tokens in memory-mapped files, so that memory does not grow with the corpus."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from loomlet.packing import Ids, Ragged, places_within

SOURCE, TARGET = 0, 1


class Column:
    """Numbers in a file that has no name, so nothing is left behind however the process ends."""

    KEPT = 4 << 20  # bytes; the pages of a larger file are given back after each reading

    def __init__(self, dtype: DTypeLike, folder: Path | None) -> None:
        self.dtype, self.count = np.dtype(dtype), 0
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (`seal` closes it)

    def extend(self, numbers: Ids) -> None:
        self.file.write(numbers.astype(self.dtype).tobytes())
        self.count += len(numbers)

    def seal(self, last: int) -> None:
        """End the writing with one more number."""
        self.extend(np.array([last]))
        with self.file:
            self.file.flush()
            self.map = mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ)

    def __getitem__(self, places: Ids) -> Ids:
        numbers = np.frombuffer(self.map, self.dtype)[places].astype(np.int64)
        if len(self.map) > self.KEPT and hasattr(mmap, "MADV_DONTNEED"):
            self.map.madvise(mmap.MADV_DONTNEED)
        return numbers


class Shelf:
    """Sequences of tokens end to end, each with the number of the document that it is from."""

    def __init__(self, sequences: Iterable[tuple[int, Sequence[int]]], folder: Path | None = None) -> None:
        self.ids, self.offsets, self.documents = (Column(dtype, folder) for dtype in (np.int32, np.int64, np.int64))
        for chunk in batched(sequences, 256):
            tokens = Ragged.of([ids for _, ids in chunk])
            self.offsets.extend(self.ids.count + tokens.lengths.cumsum() - tokens.lengths)
            self.documents.extend(np.array([document for document, _ in chunk]))
            self.ids.extend(tokens.ids)
        self.count, self.tokens = self.offsets.count, self.ids.count
        for column, last in (self.ids, 0), (self.offsets, self.tokens), (self.documents, -1):
            column.seal(last)

    def lengths(self, indices: Ids) -> Ids:
        return self.offsets[indices + 1] - self.offsets[indices]

    def sequences(self, indices: Ids) -> Ragged:
        return self.stretches(self.offsets[indices], self.lengths(indices))

    def stretches(self, starts: Ids, lengths: Ids) -> Ragged:
        return Ragged(self.ids[starts.repeat(lengths) + places_within(lengths)], lengths)


class TokenCache:
    """Pairs. Sequence 2i is the source of pair i, and sequence 2i + 1 its target."""

    def __init__(self, pairs: Iterable[tuple[list[int], list[int]]], longest: int, folder: Path | None = None) -> None:
        self.count = self.empty = self.too_long = self.target_tokens = self.longest_source = 0
        self.shelf = Shelf(self._sides(pairs, longest), folder)

    def _sides(self, pairs: Iterable[tuple[list[int], list[int]]], longest: int) -> Iterator[tuple[int, list[int]]]:
        for first, second in pairs:
            if not first or not second:
                self.empty += 1
            elif max(len(first), len(second)) > longest:
                self.too_long += 1
            else:
                yield from ((self.count, first), (self.count, second))
                self.count, self.target_tokens = self.count + 1, self.target_tokens + len(second) + 1
                self.longest_source = max(self.longest_source, len(first))

    def lengths(self, pairs: Ids, side: Ids | int) -> Ids:
        return self.shelf.lengths(2 * pairs + side)

    def sequences(self, pairs: Ids, side: Ids | int) -> Ragged:
        return self.shelf.sequences(2 * pairs + side)
