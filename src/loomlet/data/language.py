"""Whether texts are in English, which decides the backbones that can read them."""

from collections import Counter
from collections.abc import Sequence

SAMPLE, LEAST_CHARACTERS, MOST_CHARACTERS = 300, 80, 500
ENGLISH = "en", "pcm", "zxx"  # informal English is often taken for Nigerian Pidgin, and codes are no language


def foreign_language(texts: Sequence[str]) -> str | None:
    """The code of the commonest other language, if over a tenth of the text is not English."""
    import py3langid

    passages = [""]  # short texts are joined, since a few words tell little
    for text in texts[:: max(1, len(texts) // SAMPLE)]:
        passages += [""] * (len(passages[-1]) >= LEAST_CHARACTERS)
        passages[-1] += f"{text[:MOST_CHARACTERS]} "
    others = Counter(code for code, _ in map(py3langid.classify, passages) if code not in ENGLISH)
    return others.most_common(1)[0][0] if others.total() > 0.1 * len(passages) else None
