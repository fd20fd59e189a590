"""In subtitles, a line break inside a sentence only makes it fit the screen."""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise, starmap

from .marks import SCRIPTS_WITHOUT_SPACES, find_marks
from .patterns import Pattern
from .segments import TIME_CODE

STYLING = Pattern(r"<(?!v[ .])[^<>]*>|\{\\[^{}]*\}")  # <v> names a speaker
UNFINISHED = Pattern(rf"(?![{SCRIPTS_WITHOUT_SPACES}])[\p{{L}}\p{{N}},]$")
COLOUR = Pattern(r"<(?:font|c)\b[^<>]*>")
# A small letter; or a line with punctuation and no speaker's name, since songs and some speech mark no sentence's end.
GOES_ON = Pattern(r"""\p{Ll}|(?!\p{Lu}[^:,]{0,30}:(?!\d))["„“«»]?[\p{L}\p{N}].*[.,;!?…]""")
STYLED_AGAIN = Pattern(r"</([ibu])> <\1>|\{\\([ibu])0\} \{\\\2[1]\}")


def in_whole_sentences(subtitles: str, change: Callable[[str], str]) -> str:
    """`change` gets each wrapped sentence on one line, and must keep the lines. They are then wrapped again."""
    groups = _groups(subtitles)
    lines = zip(change("\n".join(map(_joined, groups))).split("\n"), map(len, groups), strict=True)
    return "\n".join(chain.from_iterable(starmap(_wrapped, lines)))


def _groups(subtitles: str) -> list[list[str]]:
    """Every line, in groups that are one line but for the screen."""
    groups, in_cue = list[list[str]](), False
    for before, line in pairwise(["", *subtitles.split("\n")]):
        if in_cue and not TIME_CODE.match(line) and _runs_on(before, line):
            groups[-1].append(line)
        else:
            groups.append([line])
        in_cue = bool(line.strip()) and not TIME_CODE.match(line) and (in_cue or bool(TIME_CODE.match(before)))
    return groups


def _runs_on(before: str, line: str) -> bool:
    first, second = (STYLING.sub("", each).strip() for each in (before, line))
    is_sound = first.isupper() and not second.isupper()
    is_other_speaker = (colour := COLOUR.match(line)) and colour[0] not in before
    return bool(UNFINISHED.search(first) and GOES_ON.match(second)) and not is_sound and not is_other_speaker


def _joined(group: list[str]) -> str:
    return STYLED_AGAIN.sub(" ", " ".join(map(str.strip, group))) if group[1:] else group[0]


def _wrapped(text: str, count: int) -> Iterator[str]:
    """As that many lines of like length, if it has the spaces for it."""
    for left in range(count, 1, -1):
        hidden = {place for mark in find_marks(text) for place in range(mark.start, mark.end)}
        shown = [place for place in range(len(text)) if place not in hidden]
        if gaps := [rank for rank, place in enumerate(shown[:-1]) if rank and text[place] == " "]:
            _, cut = min((abs(rank - len(shown) / left), shown[rank]) for rank in gaps)
            yield text[:cut]
            text = text[cut + 1 :]
    yield text
