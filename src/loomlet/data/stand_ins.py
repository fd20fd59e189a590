"""Each value goes through a translator as one token, which the search must write once. Pairs of tags stay outside.

A model that has learnt to carry values has tokens for nothing else: those of control bytes, which no text keeps.
Any other model is given a letter or a digit, since models copy those.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched, groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from .glossary import opening
from .marks import HINT, SCRIPTS_WITHOUT_SPACES, SPACED_LETTER, Mark, without_marks
from .patterns import Pattern
from .segments import Line, Segment
from .unseen import as_seen
from .vocabulary import SPECIALS, Vocabulary

if TYPE_CHECKING:
    from .corpus import Pair

VALUE_TOKENS = [len(SPECIALS) + byte for byte in range(1, 9)]
COPIED = "X789654321YZ"
NO_SPACE_AFTER = Pattern(
    rf"""(?:[\p{{Ps}}¿¡#@${SCRIPTS_WITHOUT_SPACES}\u3000-\u303f\uff00-\uffef]|(?:^|[ (])["“‘«']|\S[-/]|\b\w\w?['’])$"""
)
WHOLE_WORD = Pattern(rf"(?![a-z]\b){SPACED_LETTER.pattern}")  # and not an ending, as in <x/>s


class StandIn(NamedTuple):
    source: int
    target: int


class Encoded(NamedTuple):
    ids: list[int]
    stand_ins: dict[Mark, StandIn]  # for each of the segment's values, in order


class StandIns:
    def __init__(self, source: Vocabulary, target: Vocabulary, learnt: bool) -> None:
        self.source, self.target, self.reserved = source, target, VALUE_TOKENS * learnt
        own = [StandIn(token, token) for token in self.reserved]
        self.choices = own or list(filter(None, map(self._copied, COPIED)))

    def _copied(self, sign: str) -> StandIn | None:
        """If each side has one token for it."""
        sides = [(side, side.encode([sign])[0]) for side in (self.source, self.target)]
        fits = all(len(ids) == 1 and side.decode(ids) == sign for side, ids in sides)
        return StandIn(*(ids[0] for _, ids in sides)) if fits else None

    @staticmethod
    def woven(
        texts: Sequence[str], marks: Sequence[Mark], tokens: dict[Mark, int], vocabulary: Vocabulary
    ) -> list[int]:
        """The tokens of the texts, with those of the marks between them that have one."""
        ids, held, is_after_tag = list[int](), " ", False
        for text, mark in zip(texts, [*marks, None], strict=True):
            held += text
            if mark is None or mark in tokens:
                spaced = held[:1].isspace() or bool(is_after_tag and WHOLE_WORD.match(held))
                ids += vocabulary.encode_part(held.strip(), spaced) if held.strip() else []
                ids, held = ids + ([tokens[mark]] if mark else []), ""
                is_after_tag = bool(mark and mark.text.endswith((">", ";")))
        return ids

    def encode(self, segment: Segment) -> Encoded | None:
        """None if there are too few stand-ins."""
        values = [mark for mark in segment.marks if not mark.is_paired]
        ids = self.woven([*map(as_seen, segment.texts)], segment.marks, dict.fromkeys(values, -1), self.source)
        if len(free := [each for each in self.choices if each.source not in ids]) < len(values):
            return None
        tokens = (each.source for each in free)
        return Encoded([token if token >= 0 else next(tokens) for token in ids], dict(zip(values, free, strict=False)))

    def decode(
        self, items: Iterable[int | Mark], segment: Segment, stand_ins: dict[Mark, StandIn], cased: Callable[[str], str]
    ) -> str:
        """Tags keep close to the words inside them. Whatever the model wrote that looks like a mark is left out."""
        values = {each.target: mark for mark, each in stand_ins.items()}

        def mark_of(item: int | Mark) -> Mark | None:
            return item if isinstance(item, Mark) else values.get(item)

        written, visible, waiting, last = "", "", "", None
        for mark, run in groupby(items, mark_of):
            if mark and mark.is_paired:
                waiting += mark.text
                written, waiting = (written + waiting, "") if mark.kind == "close" else (written, waiting)
                continue
            tokens, source = [token for token in run if isinstance(token, int)], segment.line.text
            if mark:
                text = opening(mark.text, segment.text) if mark.kind == "term" and not visible else mark.text
                before = source[max(0, mark.start - 2) : mark.start][::-1]
                gap = _is_spaced(mark, before, visible[-1:], otherwise=not NO_SPACE_AFTER.search(visible[-4:]))
            elif text := cased(without_marks(self.target.decode(tokens)).strip()):
                gap = self.target.starts_word(tokens[0])
                if last:
                    after = source[last.end : last.end + 2]
                    gap = _is_spaced(last, after, text[0], otherwise=gap or bool(SPACED_LETTER.match(text)))
            else:
                continue
            space, last = " " * bool(visible and gap), mark
            written, waiting = written + space + waiting + text, ""
            visible += space + (text if not mark or mark.kind == "term" else "XXX")
        return written + waiting

    def encode_pairs(self, pairs: Iterable[Pair]) -> Iterator[tuple[list[int], list[int]]]:
        """For training. Where the two sides have the same values, they get the same stand-ins. Tags are left out."""
        for chunk in batched(pairs, 4096):
            codes, sources = zip(*(self.source.direction(as_seen(source)) for source, _ in chunk), strict=True)
            targets = [target for _, target in chunk]
            bare = ([without_marks(x) if "<" in x else x for x in side] for side in (sources, targets))
            encoded = zip(self.source.encode(next(bare)), self.target.encode(next(bare)), strict=True)
            for code, source, target, plain in zip(codes, sources, targets, encoded, strict=True):
                for first, second in (HINT.search(source) and self._marked_pairs(source, target)) or [plain]:
                    yield first and self.source.source(code + first), second

    def _marked_pairs(self, *texts: str) -> list[tuple[list[int], list[int]]] | None:
        lines, pairs = list(map(Line, texts)), []
        sources, targets = ([x for block in line.blocks() if (x := line.segment(*block))] for line in lines)
        if not lines[0].marks or len(sources) != len(targets):
            return None
        if any(segment.text[0].islower() for segment in sources[1:] + targets[1:]):  # a sentence that was wrapped
            return None
        for source, target in zip(sources, targets, strict=True):
            encoded, values = self.encode(source), [mark for mark in target.marks if not mark.is_paired]
            if not encoded or sorted(x.text for x in encoded.stand_ins) != sorted(x.text for x in values):
                return None
            alike = zip(
                sorted(values, key=attrgetter("text")), sorted(encoded.stand_ins, key=attrgetter("text")), strict=True
            )
            tokens = {theirs: encoded.stand_ins[ours].target for theirs, ours in alike}
            pairs.append((encoded.ids, self.woven(target.texts, target.marks, tokens, self.target)))
        return pairs


def _is_spaced(mark: Mark, beside: str, neighbour: str, otherwise: bool) -> bool:
    """As in the source, which has these characters `beside` it, if its neighbour is the same or it is a lone tag."""
    if neighbour == beside.strip()[:1]:
        return beside[:1].isspace()
    return otherwise and not (mark.kind == "ordered" and mark.text[0] == "<" and SPACED_LETTER.match(beside))
