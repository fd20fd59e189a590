"""Finding sentences."""

import re
from collections.abc import Iterator

from sentencex import segment

from .patterns import Pattern
from .unseen import INVISIBLE

MAY_END_EARLY = Pattern(
    r"[.!?…][^\w\s.!?…]{0,4}\s+\S|[\u037e\u0589\u061f\u06d4\u0964\u0965\u104b\u1362\u17d4。！？．]."
)
HIDES_AN_END = Pattern(rf"(?<=[.!?]){INVISIBLE}(?=\s)")
GOES_ON = Pattern(r"\b(?:max|min|approx|ca|in[ck]l|excl|nr)\.$", re.IGNORECASE)


def sentence_spans(text: str, language: str | None) -> list[tuple[int, int]]:
    """Without the spaces around them. A language that is not known gets the rules of English.

    As in ASP.NET, a dot with no space after it ends nothing.
    """
    text = HIDES_AN_END.sub(" ", text)
    found = segment((language or "en").partition("-")[0], text) if MAY_END_EARLY.search(text) else [text]
    spans, end = list[tuple[int, int]](), 0
    for sentence in filter(None, map(str.strip, found)):
        start = text.index(sentence, end)
        if spans and ((start == end and text[end - 1].isascii()) or GOES_ON.search(text, max(0, end - 8), end)):
            spans[-1] = spans[-1][0], start + len(sentence)
        else:
            spans.append((start, start + len(sentence)))
        end = start + len(sentence)
    return spans


def sentences(text: str) -> Iterator[str]:
    """Each but the first comes with a space before it. A line's end ends one, unless the text is wrapped."""
    lines = [line for line in text.split("\n") if line.strip()]
    lengths = sorted(map(len, lines[:-1])) or [0]
    full = lengths[len(lengths) * 9 // 10]
    wrapped = 25 < full <= 120 and lengths[len(lengths) // 2] > 0.8 * full
    found = (each.strip() for line in ([text] if wrapped else lines) for each in segment("en", line))
    for index, sentence in enumerate(filter(None, found)):
        yield f" {sentence}" if index else sentence
