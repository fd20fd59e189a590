"""In HTML, a line break inside a sentence is only a space."""

import re

from .marks import STYLES, find_marks
from .patterns import Pattern

# After a word or a comma and before a word, with a tag such as <b> on at most one side.
WRAP = Pattern(
    rf"(?<=[\p{{L}}\p{{N}},]) ?\r?\n[ \t]*+(?=\p{{L}}|<(?:{STYLES.pattern})\b)"
    rf"|(?<=</(?:{STYLES.pattern})>)\r?\n[ \t]*+(?=\p{{L}})"
)


def unwrapped(page: str) -> str:
    """With each sentence on one line. Code and comments stay as they are."""
    breaks = {mark.start for mark in find_marks(page) if mark.text == "\n"}

    def joined(wrap: re.Match[str]) -> str:
        return " " if wrap.start() + wrap[0].index("\n") in breaks else wrap[0]

    return WRAP.sub(joined, page)
