"""Signs that a translation has gone wrong."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from loomlet.data.patterns import Pattern

MINUS = r"(?<![^\s(])(?<!\d )(?:[-−–][$€£¥]?|minus )"
NUMBER = Pattern(rf"(?:{MINUS})?\d+(?:(?:[.,:]|[ '’\xa0\u202f](?=\d{{3}}\b))\d+)*")
SIGNS = Pattern(r"(^\D)|([.,:](?=\d\d?$))|(\d)|.")
# What reads the same in any language, unlike 1.000; with its currency.
PLAIN_NUMBER = Pattern(
    rf"(?:(?!m){MINUS}|\p{{Sc}} ?)?(?<!\w|\d[.,: ]|&#)\d+(?:[.,:]\d\d?)?(?!\w|[.,: ]\d)(?: ?\p{{Sc}})?"
)
DIGIT, TWICE = Pattern(r"\d"), Pattern(r"(.{1,40})\1", re.DOTALL)
LOOP = Pattern(r"(?=\W*[^\W\d])(?:(.{2,11}?)\1\1|(.{12,80}?)\2)")


def numbers(text: str) -> set[str]:
    """By their signs, their digits and a point before the last one or two, so that 1.000,50 is 1,000.50."""

    def plain(sign: re.Match[str]) -> str:
        return "-" if sign[1] else "." if sign[2] else str(unicodedata.digit(sign[3])) if sign[3] else ""

    return {SIGNS.sub(plain, found) for found in NUMBER.findall(text)}


def changes_a_number(source: str, output: str) -> bool:
    """A lone digit may be spelt out on either side, unless another takes its place."""
    if not DIGIT.search(source + output):
        return False
    given, written = numbers(source), numbers(output)
    lost, invented = given - written, written - given
    return any(len(number.lstrip("-")) > 1 for number in lost | invented) or bool(lost and invented)


def loops(source: str, output: str, tokens: Sequence[int]) -> bool:
    """A word three times running or a phrase twice, with no such thing in the source."""
    repeats = len(set(pairwise(tokens))) < len(tokens) - 1 and TWICE.search("".join(map(chr, tokens)))
    return bool(repeats and LOOP.search(f" {output} ")) and not LOOP.search(f" {source} ")
