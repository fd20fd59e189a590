"""What word processors and web pages leave in a text, and a reader does not see."""

from .patterns import Pattern

# The soft hyphen, and the marks of line breaking and of direction. The joiners stay: they are spelling in some scripts.
INVISIBLE = "[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
_SPACE = "[\xa0\u2000-\u200a\u202f\u205f]"
_UNSEEN = Pattern(f"({_SPACE})|{INVISIBLE}")


def as_seen(text: str) -> str:
    """With plain spaces for no-break and thin ones, and nothing invisible."""
    return text if text.isascii() else _UNSEEN.sub(lambda found: " " if found[1] else "", text)
