"""Finding sentences."""

import re
from collections.abc import Iterator

from sentencex import segment

MAY_END_EARLY = re.compile(r"[.!?…\u037e\u0589\u061f\u06d4\u0964\u0965\u104b\u1362\u17d4。！？．]\W*\w")


def sentence_spans(text: str, language: str | None) -> Iterator[tuple[int, int]]:
    """Without the spaces around them. A language that is not known gets the rules of English."""
    found, end = segment((language or "en").partition("-")[0], text) if MAY_END_EARLY.search(text) else [text], 0
    for sentence in filter(None, map(str.strip, found)):
        start = text.index(sentence, end)
        yield start, (end := start + len(sentence))


def sentences(text: str) -> Iterator[str]:
    """Each but the first comes with a space before it. A line's end ends one, unless the text is wrapped."""
    lines = [line for line in text.split("\n") if line.strip()]
    lengths = sorted(map(len, lines[:-1])) or [0]
    full = lengths[len(lengths) * 9 // 10]
    wrapped = 25 < full <= 120 and lengths[len(lengths) // 2] > 0.8 * full
    found = (each.strip() for line in ([text] if wrapped else lines) for each in segment("en", line))
    for index, sentence in enumerate(filter(None, found)):
        yield f" {sentence}" if index else sentence
