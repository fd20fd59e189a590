"""Finding sentences."""

from collections.abc import Iterator

from sentencex import segment


def sentences(text: str) -> Iterator[str]:
    """Each but the first comes with a space before it. A line's end ends one, unless the text is wrapped."""
    lines = [line for line in text.split("\n") if line.strip()]
    lengths = sorted(map(len, lines[:-1])) or [0]
    full = lengths[len(lengths) * 9 // 10]
    wrapped = 25 < full <= 120 and lengths[len(lengths) // 2] > 0.8 * full
    found = (each.strip() for line in ([text] if wrapped else lines) for each in segment("en", line))
    for index, sentence in enumerate(filter(None, found)):
        yield f" {sentence}" if index else sentence
