"""Each mark goes through a translator as one token, which the search must write once.

A model that has learnt to carry marks has tokens for nothing else: those of control bytes, which no text keeps.
Any other model is given a letter or a digit for a value, and brackets for a pair of tags, since models copy those.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import regex

from .corpus import Pair
from .marks import HINT, SCRIPTS_WITHOUT_SPACES, SPACED_LETTER, Mark, without_marks
from .segments import Line, Segment
from .token_cache import in_lists
from .vocabulary import SPECIALS, Vocabulary

VALUE_TOKENS = [len(SPECIALS) + byte for byte in range(1, 9)]
TAG_TOKENS = [(len(SPECIALS) + byte, len(SPECIALS) + byte + 1) for byte in range(16, 24, 2)]
COPIED_VALUES, COPIED_PAIRS = "XYZ789654", ("[]", "()", "{}")
NO_SPACE_AFTER = regex.compile(rf"[\p{{Ps}}“‘«¿¡'’/#@${SCRIPTS_WITHOUT_SPACES}\u3000-\u303f\uff00-\uffef-]")


class StandIn(NamedTuple):
    source: int
    target: int


class Encoded(NamedTuple):
    ids: list[int]
    stand_ins: list[StandIn]  # for each of the segment's marks


class StandIns:
    def __init__(self, source: Vocabulary, target: Vocabulary, learnt: bool) -> None:
        self.source, self.target = source, target
        self.reserved = [*VALUE_TOKENS, *(token for pair in TAG_TOKENS for token in pair)] if learnt else []
        if learnt:
            self.values = [StandIn(token, token) for token in VALUE_TOKENS]
            self.pairs = [(StandIn(first, first), StandIn(second, second)) for first, second in TAG_TOKENS]
        else:
            self.values = list(filter(None, map(self._copied, COPIED_VALUES)))
            pairs = ((self._copied(pair[0]), self._copied(pair[1], spaced=False)) for pair in COPIED_PAIRS)
            self.pairs = [(first, second) for first, second in pairs if first and second]

    def _copied(self, sign: str, spaced: bool = True) -> StandIn | None:
        """If each side has one token for it."""
        sides = [(side, side.encode_part(sign, spaced)) for side in (self.source, self.target)]
        fits = all(len(ids) == 1 and side.decode(ids) == sign for side, ids in sides)
        return StandIn(*(ids[0] for _, ids in sides)) if fits else None

    def encode(self, segment: Segment) -> Encoded | None:
        """None if there are too few stand-ins."""
        parts = _parts(segment, self.source)
        present = {token for part in parts for token in part}
        values = (each for each in self.values if each.source not in present)
        pairs = (pair for pair in self.pairs if present.isdisjoint(each.source for each in pair))
        chosen: dict[int, StandIn | None] = {}
        for mark in segment.marks:
            if not segment.is_paired(mark):
                chosen[mark.start] = next(values, None)
            elif mark.kind == "open":
                chosen[mark.start], chosen[mark.partner[0]] = next(pairs, (None, None))
        stand_ins = [each for mark in segment.marks if (each := chosen[mark.start])]
        if len(stand_ins) < len(segment.marks):
            return None
        return Encoded(_woven(parts, [each.source for each in stand_ins]), stand_ins)

    def decode(self, ids: Sequence[int], segment: Segment, stand_ins: Sequence[StandIn]) -> str:
        """Tags keep close to the words inside them. Whatever the model wrote that looks like a mark is left out."""
        marks = {each.target: mark for each, mark in zip(stand_ins, segment.marks, strict=True)}
        written, visible, waiting, after = "", "", "", ""  # `after` is what followed the last value in the source
        for mark, tokens in groupby(ids, marks.get):
            if mark and segment.is_paired(mark):
                waiting += mark.text
                written, waiting = (written + waiting, "") if mark.kind == "close" else (written, waiting)
                continue
            run = list(tokens)
            if mark:
                text, (before, after) = mark.text, _neighbours(segment, mark)
                gap = not _touches(before, visible[-1:]) and not NO_SPACE_AFTER.match(visible[-1:])
                gap = gap and not (visible.endswith('"') and visible.count('"') % 2)
            elif text := without_marks(self.target.decode(run)).strip():
                is_word = after and SPACED_LETTER.match(text)
                gap, after = not _touches(after, text[0]) if is_word else self.target.starts_word(run[0]), ""
            else:
                continue
            written += " " * bool(visible and gap) + waiting + text
            visible, waiting = visible + (text if not mark or mark.kind == "term" else "X"), ""
        return written

    def encode_pairs(self, pairs: Iterable[Pair]) -> Iterator[tuple[list[int], list[int]]]:
        """For training. Where the two sides have the same marks, they get the same stand-ins."""
        for chunk in in_lists(pairs, 4096):
            codes, sources = zip(*(self.source.direction(source) for source, _ in chunk), strict=True)
            targets = [target for _, target in chunk]
            encoded = zip(self.source.encode(sources), self.target.encode(targets), strict=True)
            for code, source, target, plain in zip(codes, sources, targets, encoded, strict=True):
                for first, second in (HINT.search(source) and self._marked_pairs(source, target)) or [plain]:
                    yield first and self.source.source(code + first), second

    def _marked_pairs(self, *texts: str) -> list[tuple[list[int], list[int]]] | None:
        lines, pairs = list(map(Line, texts)), []
        sources, targets = ([x for block in line.blocks() if (x := line.segment(*block))] for line in lines)
        if not lines[0].marks or len(sources) != len(targets):
            return None
        for source, target in zip(sources, targets, strict=True):
            encoded, tokens = self.encode(source), defaultdict(list)
            if not encoded or sorted(x.text for x in source.marks) != sorted(x.text for x in target.marks):
                return None
            for mark, stand_in in zip(source.marks, encoded.stand_ins, strict=True):
                tokens[mark.text].append(stand_in.target)
            own = [tokens[mark.text].pop(0) for mark in target.marks]
            pairs.append((encoded.ids, _woven(_parts(target, self.target), own)))
        return pairs


def _parts(segment: Segment, vocabulary: Vocabulary) -> list[list[int]]:
    """The tokens between the marks. A pair of tags changes no word's tokens."""
    parts, spaced = [], True
    for text, mark in zip(segment.texts, [*segment.marks, None], strict=True):
        parts.append(vocabulary.encode_part(text.strip(), spaced or text[0].isspace()) if text.strip() else [])
        spaced = bool(mark and mark.kind in ("open", "close")) and (text[-1].isspace() if text else spaced)
    return parts


def _woven(parts: list[list[int]], tokens: list[int]) -> list[int]:
    return parts[0] + [each for token, part in zip(tokens, parts[1:], strict=True) for each in (token, *part)]


def _neighbours(segment: Segment, mark: Mark) -> tuple[str, str]:
    """The characters beside it in the source. A lone tag that touches a word will touch any."""
    text, is_tag = segment.line.text, mark.text.startswith("<") and mark.kind != "value"
    sides = text[mark.start - 1 : mark.start], text[mark.end : mark.end + 1]
    before, after = ("any" if is_tag and SPACED_LETTER.match(side) else side or " " for side in sides)
    return before, after


def _touches(source: str, target: str) -> bool:
    return source == "any" or (source == target and target not in ",.:;")
