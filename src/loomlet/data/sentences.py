"""Finding sentences."""

from collections.abc import Iterator

from sentencex import segment


def sentences(text: str) -> Iterator[str]:
    """Each but the first comes with a space before it. A line's end ends one, unless the text is wrapped."""
    lines = [line for line in text.split("\n") if line.strip()]
    lengths = sorted(map(len, lines))
    wrapped = len(lines) > 3 and lengths[-1] <= 120 and lengths[len(lines) // 2] > 0.8 * lengths[-1]
    found = (each.strip() for line in ([text] if wrapped else lines) for each in segment("en", line))
    for index, sentence in enumerate(filter(None, found)):
        yield f" {sentence}" if index else sentence
