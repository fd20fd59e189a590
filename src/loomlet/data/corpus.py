"""A parallel corpus before it has a vocabulary: what is in it, and which part is held out."""

import heapq
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from loomlet.errors import LoomletError

from .holding_out import seeded_rank
from .marks import HINT, MARK
from .unseen import as_seen

Pair = tuple[str, str]
MOST_HELD_OUT, HELD_OUT_SHARE = 1000, 0.05  # in pairs


class Corpus(Struct, frozen=True):
    """Pairs that can be read again and again, so that they need not be held in memory."""

    read: Callable[[], Iterable[Pair]]
    count: int
    empty: int  # pairs left out because a side is blank
    source_bytes: int
    target_bytes: int

    @classmethod
    def survey(cls, read: Callable[[], Iterable[Pair]], name: str) -> Corpus:
        count = empty = source_bytes = target_bytes = 0
        for source, target in read():
            if source.strip() and target.strip():
                count += 1
                source_bytes += len(source.encode())
                target_bytes += len(target.encode())
            else:
                empty += 1
        if not count:
            raise LoomletError(f"{name} holds no pair with text on both sides.")
        return cls(read, count, empty, source_bytes, target_bytes)

    def __iter__(self) -> Iterator[Pair]:
        return ((source, target) for source, target in self.read() if source.strip() and target.strip())

    def split(self, seed: int) -> tuple[Corpus, Corpus]:
        """Into training and validation parts, by a seeded hash. What reads as a held-out source is not trained on."""
        wanted = max(1, min(MOST_HELD_OUT, round(self.count * HELD_OUT_SHARE)))
        edge = max(heapq.nsmallest(wanted, (seeded_rank(source, seed) for source, _ in self)))
        held = [pair for pair in self if seeded_rank(pair[0], seed) <= edge]
        wordings = {_wording(source) for source, _ in held}
        if len(alike := [pair for pair in self if _wording(pair[0]) in wordings]) == self.count:
            raise LoomletError("There are too few different sources to hold some out. Add data, or give --valid.")
        apart, sources = Corpus.survey(lambda: alike, "The held-out data"), {source for source, _ in alike}
        train = Corpus(
            lambda: (pair for pair in self if pair[0] not in sources),
            self.count - apart.count,
            self.empty,
            self.source_bytes - apart.source_bytes,
            self.target_bytes - apart.target_bytes,
        )
        return train, Corpus.survey(lambda: held, "The held-out data")


def _wording(source: str) -> str:
    """Without its tags and placeholders, which a model cannot tell from others."""
    return " ".join(as_seen(MARK.sub("", source) if HINT.search(source) else source).split())
