"""Cutting a line into the sentences that a model translates, and what is copied around them."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from operator import itemgetter
from typing import NamedTuple

from .marks import LETTER, STYLES, Mark, find_marks, spelt_out
from .patterns import Pattern
from .sentences import MAY_END_EARLY, sentence_spans

DATE = (  # in German
    r"\d\d?\.\s+(?:(?:Januar|Jänner|Februar|März|April|Mai|Ju[nl]i|August|(?:Sept|Nov|Dez)ember|Oktober)\b"
    r"|(?:Jan|Febr?|Apr|Aug|Sept?|Okt|Nov|Dez)\.)"
)
BULLET = r"[-–—•·*+#>‣⁃■-◿☐-☒✓✔➔-➾\uf000-\uf0ff]"  # Word's are private characters
LABEL = r"\(?\d{1,3}(?:\.\d{1,3})*[.)]|\(?(?:[A-Za-z]|[ivxIVX]{2,4})\)|(?:[IVX]{2,4}|[ivx]{2,4})\.|[A-Za-z]\.$"
LIST_MARKER = Pattern(
    rf"\s*+(?:>\s+)*(?!{DATE})(?:{BULLET}+|{LABEL})(?:\s+|$)(?:\[[ xX]\]\s+)?"
    r"|\s*+(?:[-–—]|>+)(?=[^\W\d_])"  # a speaker's dash, or a quotation
)
DASH_AFTER_TAGS = Pattern(r"\s++[-–—]\s*+(?=[^\W\d_])")  # in a line's shape
BRACKETED = Pattern(r"\s*+[(\[]([^][()]++)[])]\s*+")
STYLE_OR_TOOL = rf"{STYLES.pattern}|su[bp]|[cg]|inline"
IN_A_SENTENCE = rf"(?:{STYLE_OR_TOOL}|q|abbr|cite|del|dfn|ins|kbd|mark|samp|time|var|xliff)\b"
# Between two links, two elements that touch, or two that make up a line.
SEAM = Pattern(
    rf"(?i)</a>\s*<a\b|</(?!(?:{STYLE_OR_TOOL})\b)[^\W\d][^<>]*><[^\W\d]"
    rf"|</(?!{IN_A_SENTENCE})[^\W\d][^<>]*>\s+<(?!{IN_A_SENTENCE})[^\W\d][^<>]*>(?:[^<>]*</[^<>]*>)? *(?:[<\n]|$)"
)
TIME_CODE = Pattern(r"\s*[\d:.,]+\s*-->\s*\d+:\d\d")
NO_WORD = Pattern(r"<(?:img|input|meta|link|svg|v)\b|<!|\{\\|\[?!\[|\[\^", re.I)  # markup of pages and subtitles
NEW_WORD = Pattern(r"(?<=>)(?:<[^/<>][^<>]*>)?\p{Lu}|\p{Lu}\p{Ll}")  # straight after a mark
TRAILING_TAG = Pattern(r"(?<=[\w.!?。！？])<|(?<=[.!?])&")  # with no space before it; or a closing quote
SPACE_ENTITY = Pattern("&(?:nbsp|#160|#x[aA]0);")


def _is_no_word(mark: Mark, text: str) -> bool:
    """Such a mark stays outside a sentence at whose edge it is."""
    if mark.kind not in ("value", "ordered"):
        return mark.is_paired or mark.kind == "emoji"
    return bool(NO_WORD.match(mark.text) or NEW_WORD.match(text, mark.end) or TRAILING_TAG.match(text, mark.start))


class Line:
    """A text and its marks. In its `shape`, each mark is as many spaces, or as many X's if it stands for a word."""

    def __init__(self, text: str, marks: Sequence[Mark] | None = None) -> None:
        self.text, self.marks = text, find_marks(text) if marks is None else marks
        fills = ((" " if _is_no_word(x, text) else "X") * (x.end - x.start) for x in self.marks)
        shape = self._with(0, len(text), fills) if self.marks else text
        self.shape = SPACE_ENTITY.sub(" " * 6, shape) if "&" in text else shape

    def marks_in(self, start: int, end: int) -> Sequence[Mark]:
        marks, key = self.marks, itemgetter(0)
        return marks and marks[bisect_left(marks, start, key=key) : bisect_left(marks, end, key=key)]

    def between_marks(self, start: int, end: int) -> list[str]:
        edges = [start, *(edge for mark in self.marks_in(start, end) for edge in mark[:2]), end]
        return [self.text[first:last] for first, last in zip(edges[::2], edges[1::2], strict=True)]

    def _with(self, start: int, end: int, fills: Iterable[str]) -> str:
        first, *others = self.between_marks(start, end)
        return first + "".join(fill + text for fill, text in zip(fills, others, strict=True))

    def copied(self, start: int, end: int) -> str:
        return self._with(start, end, (mark.text for mark in self.marks_in(start, end)))

    def blocks(self) -> Iterator[tuple[int, int]]:
        """The stretches that may hold words, between line breaks, bars and tags such as <p>."""
        text, edges = self.text, [0]
        for mark in self.marks:
            if mark.kind == "break":
                edges += mark[:2]
            elif SEAM.match(text, mark.start) and not LETTER.search(self.shape, edges[-1], mark.partner[0]):
                edges += mark.end, mark.end  # of one item in a row of them
        for start, end in batched([*edges, len(text)], 2):
            if not TIME_CODE.match(text, start, end):
                marker = LIST_MARKER.match(text, start, end) or DASH_AFTER_TAGS.match(self.shape, start, end)
                start = marker.end() if marker else start
                yield aside.span(1) if (aside := BRACKETED.fullmatch(self.shape, start, end)) else (start, end)

    def sentences(self, language: str | None) -> list[Segment]:
        text = self.text
        is_bare = not self.marks and text[:1].isalpha() and not text[-1].isspace() and "&" not in text
        if is_bare and ")" not in text[:5] and not MAY_END_EARLY.search(text):
            return [Segment(self, 0, len(text), [text], ())]  # most lines, and their time would show
        return list(self._sentences(language))

    def _sentences(self, language: str | None) -> Iterator[Segment]:
        for start, end in self.blocks():
            spans = [(start + first, start + last) for first, last in sentence_spans(self.shape[start:end], language)]
            lows, highs = [start, *(last for _, last in spans[:-1])], [*(first for first, _ in spans[1:]), end]
            yield from filter(None, map(self.segment, lows, highs, strict=True))

    def segment(self, low: int, high: int) -> Segment | None:
        """The words in that range, with the tags at their edges whose partners are among them."""
        shape = self.shape[low:high]
        start, end = high - len(shape.lstrip()), low + len(shape.rstrip())
        for first, last in [mark.partner for mark in self.marks_in(start, end) if low <= mark.partner[0] < high]:
            start, end = min(start, first), max(end, last)
        texts = list(map(spelt_out, self.between_marks(start, end)))
        return Segment(self, start, end, texts, self.marks_in(start, end)) if any(map(LETTER.search, texts)) else None


class Segment(NamedTuple):
    """What a model translates in one piece."""

    line: Line
    start: int
    end: int
    texts: list[str]  # around and between the marks
    marks: Sequence[Mark]
    recased: bool = False  # the line has those texts in capitals

    @property
    def text(self) -> str:
        return self.line.text[self.start : self.end]

    def adding(self, marks: Sequence[Mark]) -> Line:
        """A line of this segment alone, with more marks. They count from its start, and replace any inside them."""

        def moved(mark: Mark) -> Mark:
            start, end, first, last = (place - self.start for place in (*mark[:2], *mark.partner))
            return mark._replace(start=start, end=end, partner=(first, last))

        own = (mark for mark in map(moved, self.marks) if not any(x.start <= mark.start < x.end for x in marks))
        return Line(self.text, sorted([*own, *marks]))

    def halves(self, at_a_value: bool) -> list[Segment]:
        """Cut near the middle: around a value, or else after a clause, at a space or anywhere."""
        middle, quarter = (self.start + self.end) // 2, (self.end - self.start) // 4
        for gap in r"(?<=[,;:]) |(?<=[、，；])", " ":
            if gaps := list(re.compile(gap).finditer(self.line.shape, middle - quarter, middle + quarter)):
                middle = min((match.start() for match in gaps), key=lambda place: abs(place - middle))
                break
        values = [mark for mark in self.marks if not mark.is_paired] * at_a_value
        around = values[len(values) // 2 :] or [mark for mark in self.marks if mark.start < middle < mark.end]
        low, high = around[0][:2] if around else (middle, middle)
        return list(filter(None, [self.line.segment(self.start, low), self.line.segment(high, self.end)]))
