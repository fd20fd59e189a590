"""Where a sentence's tags go in its translation.

The model translates without them, so they cannot harm it. It then scores its own output twice for each pair: given
only the words inside the tags, and given only those outside. The pair goes around the words that prefer the first.
"""

from collections.abc import Iterator, Sequence
from itertools import batched, chain

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from loomlet.data.marks import SPACED_LETTER, UNIT, Mark, spelt_out
from loomlet.data.segments import Segment
from loomlet.data.stand_ins import StandIn
from loomlet.data.unseen import as_seen
from loomlet.data.vocabulary import Vocabulary
from loomlet.packing import Ragged
from loomlet.store.folder import Bundle

from .pair_batches import PairBatch, label_scores

LEAST_GAIN, LENGTH_COST, CERTAIN = 1.0, 1.0, 50.0  # in nats: for a token, for each unexpected word, and for a value
WORDLESS = 1000.0  # the cost of a pair around mere punctuation
BATCH = 64


class Span(Struct, eq=False):
    """From one mark of the source to another. A tag whose partner is in another segment reaches to that edge."""

    first: int
    last: int
    opening: Mark | None
    closing: Mark | None
    inner: list[Span] = field(default_factory=list)
    # Of going from each word of the output to each other.
    merits: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 0)))

    def best(self, low: int, high: int) -> tuple[float, int, int]:
        merits = self.merits[low : high + 1 if self.opening else low + 1, low if self.closing else high : high + 1]
        start, end = divmod(int(merits.argmax()), merits.shape[1])
        return merits[start, end], low + start, low + end if self.closing else high


class Tagged(Struct):
    segment: Segment
    stand_ins: dict[Mark, StandIn]
    direction: list[int]
    tokens: list[int]  # of the translation


def with_tags(bundle: Bundle, sentences: Sequence[Tagged]) -> Iterator[list[int | Mark]]:
    """Each one's tokens, with its tags among them."""
    spans = [_spans(each.segment) for each in sentences]
    readings = (
        (_source(bundle, each, span, inside), each.tokens)
        for each, its_spans in zip(sentences, spans, strict=True)
        for span in its_spans
        for inside in (True, False)
    )
    scores = chain.from_iterable(_scores(bundle, batch) for batch in batched(readings, BATCH))
    for each, its_spans in zip(sentences, spans, strict=True):
        if not its_spans:
            yield list(each.tokens)
            continue
        edges, marks, outer = _word_edges(each, bundle.target), each.segment.marks, list[Span]()
        lengths = np.arange(len(edges)) - np.arange(len(edges))[:, None]
        words = _words_before(each, bundle.target)[edges]
        for span in its_spans:
            gains = next(scores) - next(scores) - LEAST_GAIN
            for mark, stand_in in each.stand_ins.items():
                is_inside = mark in marks[span.first + 1 : span.last]
                gains[each.tokens.index(stand_in.target)] = CERTAIN if is_inside else -CERTAIN
            sums, expected = np.append(0, gains.cumsum())[edges], _share(each.segment, span) * (len(edges) - 1)
            merits = sums - sums[:, None] - LENGTH_COST * abs(lengths - expected) - WORDLESS * (words == words[:, None])
            span.merits = np.where(lengths > 0, merits, np.where(lengths, -np.inf, -1e6))
            siblings = outer
            while siblings and span.last <= siblings[-1].last:
                siblings = siblings[-1].inner
            siblings.append(span)
        items = list[int | Mark](each.tokens)
        for word, tag in reversed(list(_placed(outer, 0, len(edges) - 1))):
            items.insert(edges[word], tag)
        yield items


def holds_values_together(segment: Segment) -> bool:
    """Whether its tags could not go around their own values alone, if the values changed places."""
    return any(
        sum(not mark.is_paired for mark in segment.marks[span.first + 1 : span.last]) > 1
        or not (span.opening and span.closing)
        for span in _spans(segment)
    )


def _spans(segment: Segment) -> list[Span]:
    """Each before those inside it."""
    marks, spans = segment.marks, []
    index = {mark.start: i for i, mark in enumerate(marks)}
    for i, mark in enumerate(marks):
        other = index.get(mark.partner[0])
        if mark.kind == "open":
            spans.append(Span(i, len(marks), mark, None) if other is None else Span(i, other, mark, marks[other]))
        elif mark.kind == "close" and other is None:
            spans.append(Span(-1, i, None, mark))
    return sorted(spans, key=lambda span: (span.first, -span.last))


def _source(bundle: Bundle, each: Tagged, span: Span, inside: bool) -> list[int]:
    texts = [text if (span.first < i <= span.last) == inside else " " for i, text in enumerate(each.segment.texts)]
    kept = (mark for i, mark in enumerate(each.segment.marks) if (span.first < i < span.last) == inside)
    tokens = {mark: each.stand_ins[mark].source for mark in kept if mark in each.stand_ins}
    ids = bundle.stand_ins.woven([*map(as_seen, texts)], each.segment.marks, tokens, bundle.source)
    return bundle.source.source(each.direction + (ids or bundle.source.encode(["."])[0])[: bundle.config.longest])


def _scores(bundle: Bundle, readings: Sequence[tuple[list[int], list[int]]]) -> list[NDArray[np.float64]]:
    room = bundle.config.model.max_positions - 1
    batch = PairBatch.of(bundle, Ragged.of([x for x, _ in readings]), Ragged.of([y[:room] for _, y in readings]))
    scores = np.split(label_scores(bundle.network, batch), batch.labels.lengths.cumsum()[:-1])
    return [np.pad(x[:-1], (0, len(y) + 1 - len(x))) for x, (_, y) in zip(scores, readings, strict=True)]


def _share(segment: Segment, span: Span) -> float:
    """Of the source's words and signs."""
    start = span.opening.end if span.opening else segment.start
    end = span.closing.start if span.closing else segment.end
    part, whole = (spelt_out(segment.line.shape[slice(*x)]) for x in ((start, end), (segment.start, segment.end)))
    return len(UNIT.findall(part)) / len(UNIT.findall(whole))


def _words_before(each: Tagged, vocabulary: Vocabulary) -> NDArray[np.int64]:
    """For each place between tokens, how many of those before it are more than punctuation."""
    pieces = (str(vocabulary.tokenizer.id_to_token(token)) for token in each.tokens)
    return np.cumsum([0, *(any(map(str.isalnum, piece)) for piece in pieces)])


def _word_edges(each: Tagged, vocabulary: Vocabulary) -> list[int]:
    """The places between tokens at which a tag may stand."""
    values, tokens = {stand_in.target for stand_in in each.stand_ins.values()}, each.tokens
    pieces = ["." if token in values else str(vocabulary.tokenizer.id_to_token(token)) for token in tokens]

    def is_edge(i: int) -> bool:
        if pieces[i - 1] in (" ", "▁") or pieces[i][:4] in ("<0x8", "<0x9", "<0xA", "<0xB"):
            return False  # inside a character, or after the space that belongs to the next word
        return vocabulary.starts_word(tokens[i]) or not all(map(SPACED_LETTER.match, (pieces[i - 1][-1], pieces[i][0])))

    return [0, *filter(is_edge, range(1, len(tokens))), len(tokens)]


def _placed(spans: list[Span], low: int, high: int) -> Iterator[tuple[int, Mark]]:
    """The tags in order, each with its word edge. Those bound to an edge choose first, and then the surest."""
    free, places = [(low, high)], []
    for span in sorted(spans, key=lambda span: (bool(span.opening and span.closing), -span.best(low, high)[0])):
        options = free[-1:] if not span.closing else free[:1] if not span.opening else free
        gap = max(options, key=lambda gap: span.best(*gap)[0])
        _, start, end = span.best(*gap)
        free[free.index(gap) : free.index(gap) + 1] = (gap[0], start), (end, gap[1])
        places.append((start, end, span))
    for start, end, span in sorted(places, key=lambda x: (bool(x[2].opening) - bool(x[2].closing), *x[:2], x[2].first)):
        yield from [(start, span.opening)] if span.opening else []
        yield from _placed(span.inner, start, end)
        yield from [(end, span.closing)] if span.closing else []
