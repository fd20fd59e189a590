"""Lines in, translations out: sentence by sentence, with their marks and the user's terms."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec import Struct, field

from loomlet.config.generation import DecodingConfig, Lengths
from loomlet.data.capitals import in_capitals, in_ordinary_case
from loomlet.data.glossary import Glossary, holds
from loomlet.data.marks import SPACED_LETTER, Mark, spelt_out, without_marks
from loomlet.data.patterns import Pattern
from loomlet.data.segments import Line, Segment
from loomlet.data.stand_ins import Encoded
from loomlet.data.unseen import as_seen
from loomlet.ops.carrying import Demands
from loomlet.runtime.workers import uncollected
from loomlet.store.folder import Bundle

from .tag_places import Tagged, holds_values_together, with_tags
from .translation_flags import PLAIN_NUMBER, changes_a_number, loops, numbers
from .translation_search import Source, search

FREE = Lengths()
CHARACTERS_A_TOKEN = 20  # a longer text is cut before it is tokenised
MOST_MARKS = 64
BETWEEN_SENTENCES = Pattern(r"((?:</[^<>]*>)*)( ?)((?:<[^/<>][^<>]*>)*)")
FULL_WIDTH = Pattern(r"[\u3000-\u30ff\uff00-\uffef\p{Han}]")


@dataclass(frozen=True)
class Translation:
    text: str
    confidence: float  # the geometric mean of its tokens' probabilities
    flags: list[str]


class Part(Struct):
    """A segment on its way through the model."""

    segment: Segment
    encoded: Encoded
    direction: list[int]  # the token that names the target language, where a model has one
    text: str = ""
    log_probability: float = 0.0
    tokens: int = 0
    flags: list[str] = field(default_factory=list)
    output: Sequence[int] = ()  # the tokens that the search found
    again: Sequence[Part] = ()  # if it was translated a second time, the parts that its text is made of


@uncollected()
def translate(bundle: Bundle, texts: Sequence[str], config: DecodingConfig, lengths: Lengths = FREE,
              glossary: Glossary | None = None) -> list[Translation]:  # fmt: skip
    joined = (_joined(line, parts) for line, parts in _in_parts(bundle, texts, config, lengths, glossary))
    return [Translation(text, round(math.exp(total / max(n, 1)), 4), flags) for text, total, n, flags in joined]


def passes(bundle: Bundle, text: str) -> list[tuple[list[int], Part]]:
    """What the model reads for each part of the text's translation, and that part."""
    ((_, parts),) = _in_parts(bundle, [text], bundle.config.decoding, FREE, None)
    return [(_source(bundle, last).ids, last) for part in parts for last in part.again or [part]]


def _in_parts(bundle: Bundle, texts: Sequence[str], config: DecodingConfig, lengths: Lengths,
              glossary: Glossary | None) -> list[tuple[Line, list[Part]]]:  # fmt: skip
    """A sentence that loses a term or a number is translated again, with those as values."""
    directed = list(map(bundle.source.direction, texts))
    lines = [(Line(text), direction) for direction, text in directed]
    parts = _translated(bundle, lines, config, lengths)
    missed = [
        (part, marks)
        for line in parts
        for part in line
        if (glossary or part.flags) and (marks := _missed(part, glossary, bundle))
    ]
    lines_again = [(part.segment.adding(marks), part.direction) for part, marks in missed]
    parts_again = _translated(bundle, lines_again, config, lengths) if missed else []
    for (part, _), (line, _), again in zip(missed, lines_again, parts_again, strict=True):
        part.text, part.log_probability, part.tokens, part.flags = _joined(line, again)
        part.again = again
    return [(line, its_parts) for (line, _), its_parts in zip(lines, parts, strict=True)]


def _translated(bundle: Bundle, lines: list[tuple[Line, list[int]]], config: DecodingConfig,
                lengths: Lengths) -> list[list[Part]]:  # fmt: skip
    segments = [_as_read(bundle, line.sentences(bundle.config.languages[0])) for line, _ in lines]
    encoded = iter(_encoded(bundle, [segment for line in segments for segment in line]))
    grouped = [
        [part for segment in line for part in _fitted(bundle, segment, next(encoded), direction)]
        for line, (_, direction) in zip(segments, lines, strict=True)
    ]
    parts = [part for line in grouped for part in line]
    best = search(bundle, [_source(bundle, part) for part in parts], config, lengths)
    marked = [
        Tagged(part.segment, part.encoded.stand_ins, part.direction, found.tokens)
        for part, found in zip(parts, best, strict=True)
        if part.segment.marks
    ]
    tagged = with_tags(bundle, marked) if marked else iter(())  # a short command then need not import it
    for part, found in zip(parts, best, strict=True):
        segment, tokens = part.segment, found.tokens
        cased = partial(in_capitals, language=bundle.config.languages[1]) if segment.recased else str
        if segment.marks:
            part.text = bundle.stand_ins.decode(next(tagged), segment, part.encoded.stand_ins, cased)
        else:
            part.text = cased(without_marks(" ".join(bundle.target.decode(tokens).splitlines())))
        if "&amp;" in part.text and "&amp;" not in segment.text and "&" in segment.text:  # learnt from a corpus
            part.text = part.text.replace("&amp;", "&")
        part.output, part.log_probability, part.tokens = tokens, found.log_probability, len(tokens) + found.finished
        source = spelt_out(segment.line.copied(segment.start, segment.end)) if segment.marks else segment.texts[0]
        signs = changes_a_number(source, part.text), loops(source, part.text, tokens), not found.finished
        part.flags = [
            flag for flag, raised in zip(("number", "repetition", "length_cap"), signs, strict=True) if raised
        ]
    return grouped


def _as_read(bundle: Bundle, segments: list[Segment]) -> list[Segment]:
    return [in_ordinary_case(segment, bundle.source, bundle.config.languages[0]) for segment in segments]


def _encoded(bundle: Bundle, segments: list[Segment]) -> list[Encoded | None]:
    """None for one that is plainly too long, or has too many marks."""
    most = CHARACTERS_A_TOKEN * bundle.config.longest
    short = [sum(map(len, segment.texts)) <= most and len(segment.marks) <= MOST_MARKS for segment in segments]
    unmarked = [as_seen(x.texts[0]) if fits and not x.marks else "" for x, fits in zip(segments, short, strict=True)]
    plain = bundle.source.encode(unmarked)
    return [
        None if not fits else bundle.stand_ins.encode(segment) if segment.marks else Encoded(ids, {})
        for segment, fits, ids in zip(segments, short, plain, strict=True)
    ]


def _fitted(bundle: Bundle, segment: Segment, encoded: Encoded | None, direction: list[int]) -> Iterator[Part]:
    """The segment, or its halves and theirs until each fits the model."""
    if encoded and (len(encoded.ids) <= bundle.config.longest or segment.end - segment.start == 1):
        yield from [Part(segment, encoded, direction)] * bool(encoded.ids)
        return
    crowded = not encoded and sum(map(len, segment.texts)) <= CHARACTERS_A_TOKEN * bundle.config.longest
    halves = _as_read(bundle, segment.halves(at_a_value=crowded))
    for half, its_ids in zip(halves, _encoded(bundle, halves), strict=True):
        yield from _fitted(bundle, half, its_ids, direction)


def _source(bundle: Bundle, part: Part) -> Source:
    ids, values = part.encoded
    fixed = bool(values) and holds_values_together(part.segment)
    ordered = [fixed or mark.kind == "ordered" for mark in values]
    demands = Demands([each.target for each in values.values()], ordered) if values else None
    return Source(bundle.source.source(part.direction + ids[: bundle.config.longest]), demands)


def _missed(part: Part, glossary: Glossary | None, bundle: Bundle) -> list[Mark]:
    """All of its terms and lost numbers, if its translation lacks any of them."""
    segment = part.segment
    terms = glossary.terms(segment.text, segment.marks, segment.start) if glossary else []
    obeyed = all(holds(part.text, term) >= count for term, count in Counter(term.text for term in terms).items())
    if "number" not in part.flags or not bundle.config.carries:
        return [] if obeyed else terms
    shape, written = segment.adding(terms).shape, numbers(part.text)
    found = (match for match in PLAIN_NUMBER.finditer(shape) if match[0] == segment.text[slice(*match.span())])
    lost = [Mark(x.start(), x.end(), x[0], "value") for x in found if not numbers(x[0]) <= written]
    return [] if obeyed and not lost else terms + lost


def _joined(line: Line, parts: Sequence[Part]) -> tuple[str, float, int, list[str]]:
    """Its text, log-probability, tokens and flags. Only some scripts have a space between sentences."""
    if len(parts) == 1 and (part := parts[0]).segment.end - part.segment.start == len(line.text):
        return part.text, part.log_probability, part.tokens, part.flags
    pieces, log_probability, tokens, flags, done = list[str](), 0.0, 0, list[str](), 0
    for part in parts:
        gap = line.copied(done, part.segment.start) if part.segment.start else ""
        if pieces and (tags := BETWEEN_SENTENCES.fullmatch(gap)) and "X" not in line.shape[done : part.segment.start]:
            had_room = not gap or FULL_WIDTH.match(line.text[done - 1])  # and not only a tag, such as a line break
            wanted = tags[2] or (had_room and SPACED_LETTER.search(part.text[:2]))
            spaced = wanted and not FULL_WIDTH.match(pieces[-1][-1:])
            gap = tags[1] + " " * bool(spaced) + tags[3]
        pieces += gap, part.text
        log_probability, tokens, done = log_probability + part.log_probability, tokens + part.tokens, part.segment.end
        flags += (flag for flag in part.flags if flag not in flags)
    pieces += [line.copied(done, len(line.text))] if done < len(line.text) else []
    return "".join(pieces), log_probability, tokens, flags
