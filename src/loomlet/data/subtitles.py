"""In subtitles, a line break inside a sentence only makes it fit the screen."""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise, starmap

from .marks import SCRIPTS_WITHOUT_SPACES, find_marks
from .patterns import Pattern
from .segments import TIME_CODE

STYLING = Pattern(r"<(?!v[ .])[^<>]*>|\{\\[^{}]*\}")  # <v> names a speaker
UNFINISHED = Pattern(rf"(?![{SCRIPTS_WITHOUT_SPACES}])[\p{{L}}\p{{N}},]$")
GOES_ON = Pattern(r"(?![\p{Lu} ]++:|\d++$)[\p{L}\p{N}]")  # neither a speaker's name nor the next cue's number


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


def _runs_on(*lines: str) -> bool:
    """A line in capitals beside one that is not describes a sound."""
    first, second = (STYLING.sub("", line).strip() for line in lines)
    return bool(UNFINISHED.search(first) and GOES_ON.match(second)) and first.isupper() == second.isupper()


def _joined(group: list[str]) -> str:
    """Italics that end with each line, only to begin again, become one stretch."""
    text = group[0]
    for line in map(str.lstrip, group[1:]):
        is_italic = text.rstrip().endswith("</i>") and line.startswith("<i>")
        text = f"{text.rstrip().removesuffix('</i>' * is_italic)} {line.removeprefix('<i>' * is_italic)}"
    return text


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
