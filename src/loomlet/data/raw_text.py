"""Raw text before it has a vocabulary: which documents are used, and which are held out.

It is read several times and never held. A byte for each document is all that stays in memory.
"""

import hashlib
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from loomlet.config.pretraining import Keep
from loomlet.errors import LoomletError

from .documents import WORD_END, pieces_of

Documents = Callable[[], Iterable[Iterable[str]]]  # each in pieces
ENTRY = np.dtype([("hash", "<u8"), ("number", "<i8"), ("size", "<i8")])
ENTRIES = 1 << 19  # sorted at a time
UNUSED, TRAIN, HELD_OUT = range(3)
HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 200_000  # in characters
RUN = 1 << 17  # characters in a row, of a sample


class Piece(NamedTuple):
    document: int
    text: str


class RawText:
    def __init__(self, read: Documents, keep: Keep, seed: int, hold_out: bool, folder: Path | None = None) -> None:
        self.read, self.filtered, self.count, self.size = read, 0, 0, 0  # the last two are of the training part
        self.tail: tuple[int, int] | None = None  # a document, and the character from which it is held out
        with tempfile.TemporaryFile(dir=folder) as ledger:
            entries = self._survey(keep, seed, ledger)
            small, longest = np.zeros(0, ENTRY), (0, 0)
            for firsts in _firsts(ledger, entries):
                self.fates[firsts["number"]] = TRAIN
                self.count, self.size = self.count + len(firsts), self.size + int(firsts["size"].sum())
                small = small if len(small) else firsts[firsts["size"] <= MOST_HELD_OUT]
                longest = max([longest, *firsts[["size", "number"]][firsts["size"].argsort()[-1:]].tolist()])
        self.duplicates = entries - self.count
        if hold_out and self.count:
            self._hold_out(small, *longest)

    def _survey(self, keep: Keep, seed: int, ledger: BinaryIO) -> int:
        """Write an entry for each document that passes the filters, and count them."""
        entries = total = characters = size_in_bytes = 0
        for total, document in enumerate(self.read(), 1):
            digest, size, letters, signs = hashlib.blake2b(digest_size=8, salt=seed.to_bytes(8)), 0, 0, 0
            for piece in document:
                digest.update(encoded := piece.encode())
                size, size_in_bytes = size + len(piece), size_in_bytes + len(encoded)
                signs += len("".join(piece.split())) if keep.letters else bool(piece.strip())
                letters += _letters(piece) if keep.letters else 0
            characters += size
            if signs and keep.shortest <= size <= (keep.longest or size) and letters >= keep.letters * signs:
                ledger.write(digest.digest() + struct.pack("<qq", total - 1, size))
                entries += 1
            elif signs:
                self.filtered += 1
        self.fates, self.bytes_a_character = np.full(total, UNUSED, np.uint8), size_in_bytes / max(characters, 1)
        return entries

    def _hold_out(self, shuffled: np.ndarray, longest: int, its_number: int) -> None:
        """Whole documents or, if they are too long or the short ones too few to spare, the end of the longest."""
        wanted = min(MOST_HELD_OUT, int(HELD_OUT_SHARE * self.size))
        fitting = shuffled[shuffled["size"] <= 2 * wanted]
        held = fitting[: fitting["size"].cumsum().searchsorted(wanted) + 1]
        size = int(held["size"].sum())
        too_few = longest > 2 * wanted and 4 * size > fitting["size"].sum()
        if len(held) and 2 * size >= wanted and not too_few:
            self.fates[held["number"]] = HELD_OUT
            self.count, self.size = self.count - len(held), self.size - size
        elif wanted < 20:
            raise LoomletError("There is too little text to hold some out. Add more, or give --valid.")
        else:
            self.tail, self.size = (its_number, longest - min(wanted, longest // 2)), self.size - wanted

    def training(self, share: float = 1) -> Iterator[Piece]:
        """With a `share`, that much of it, in runs from all over."""
        passed = 0
        for piece in self._pieces(TRAIN):
            if passed // RUN * share % 1 < share:
                yield piece
            passed += len(piece.text)

    def held_out(self) -> Iterator[Piece]:
        return self._pieces(HELD_OUT)

    def _pieces(self, wanted: int) -> Iterator[Piece]:
        for number, (fate, document) in enumerate(zip(self.fates.data, self.read(), strict=False)):
            if self.tail and number == self.tail[0]:
                sides = _cut(document, self.tail[1])
                yield from (Piece(number, text) for side, text in sides if text and side == wanted)
            elif fate == wanted:
                yield from (Piece(number, text) for text in document)


def joined(pieces: Iterable[Piece]) -> list[str]:
    return ["".join(piece.text for piece in run) for _, run in groupby(pieces, lambda piece: piece.document)]


def in_pieces(documents: Iterable[str]) -> Iterator[Piece]:
    return (Piece(number, text) for number, whole in enumerate(documents) for text in pieces_of(whole.split("\n")))


def _letters(text: str) -> int:
    import regex

    return sum(map(len, regex.findall(r"[\p{L}\p{M}]+", text)))


def _firsts(ledger: BinaryIO, entries: int) -> Iterator[np.ndarray]:
    """The first entry that has each hash, in the hashes' order, for one part of the hashes after another."""
    parts = 1 + entries // ENTRIES
    for part in range(parts):
        ledger.seek(0)
        blocks = (np.frombuffer(ledger.read(ENTRIES * ENTRY.itemsize), ENTRY) for _ in range(parts))
        found = np.concatenate([block[block["hash"] % parts == part] for block in blocks])
        yield found[np.unique(found["hash"], return_index=True)[1]]


def _cut(pieces: Iterable[str], place: int) -> Iterator[tuple[int, str]]:
    """The pieces before and after that place, or a word's end near it."""
    for piece in pieces:
        end = 0 < place < len(piece) and WORD_END.search(piece, place, place + 40)
        cut = end.start() if end else max(place, 0)
        yield from ((TRAIN, piece[:cut]), (HELD_OUT, piece[cut:]))
        place -= len(piece)
