"""Signs that a translation has gone wrong."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from loomlet.data.patterns import Pattern

NUMBER = Pattern(r"\d+(?:(?:[.,:]|[ '’\xa0\u202f](?=\d{3}\b))\d+)*")
# What reads the same in any language, unlike 1.000; with its currency.
PLAIN_NUMBER = Pattern(r"(?:\p{Sc} ?)?(?<!\w|\d[.,: ])\d+(?:[.,:]\d\d?)?(?!\w|[.,: ]\d)(?: ?\p{Sc})?")
DIGIT, TWICE = Pattern(r"\d"), Pattern(r"(.{1,40})\1", re.DOTALL)
LOOP = Pattern(r"(?=\W*[^\W\d])(?:(.{2,11}?)\1\1|(.{12,80}?)\2)")


def numbers(text: str) -> set[str]:
    """By their digits alone, so that 1.000,50 is 1,000.50."""
    return {
        "".join(str(unicodedata.digit(sign)) for sign in found if sign.isdecimal()) for found in NUMBER.findall(text)
    }


def changes_a_number(source: str, output: str) -> bool:
    """A lone digit may be spelt out on either side, unless another takes its place."""
    if not DIGIT.search(source + output):
        return False
    given, written = numbers(source), numbers(output)
    lost, invented = given - written, written - given
    return any(len(number) > 1 for number in lost | invented) or bool(lost and invented)


def loops(source: str, output: str, tokens: Sequence[int]) -> bool:
    """A word three times running or a phrase twice, with no such thing in the source."""
    repeats = len(set(pairwise(tokens))) < len(tokens) - 1 and TWICE.search("".join(map(chr, tokens)))
    return bool(repeats and LOOP.search(f" {output} ")) and not LOOP.search(f" {source} ")
