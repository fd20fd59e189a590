"""Which language texts are in."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from loomlet.errors import LoomletError

Languages = tuple[str | None, str | None]  # the codes of a source and a target, where they are known
SAMPLE, LEAST_CHARACTERS, MOST_CHARACTERS = 300, 80, 500
ENGLISH = "en", "pcm", "zxx"  # informal English is often taken for Nigerian Pidgin, and codes are no language


@lru_cache
def same_language(first: str, second: str) -> bool:
    """Whether two codes differ at most in their regions."""
    codes = {code.lower().replace("_", "-").partition("-")[0] for code in (first, second)}
    return len(codes) == 1 or codes <= {"no", "nb"}


def differ(first: Languages, second: Languages) -> bool:
    return any(a and b and not same_language(a, b) for a, b in zip(first, second, strict=True))


def languages_of(texts: Sequence[str]) -> Counter[str]:
    """Of a sample of passages. Short texts are joined, since a few words tell little."""
    passages = [""]
    for text in texts[:: max(1, len(texts) // SAMPLE)]:
        passages += [""] * (len(passages[-1]) >= LEAST_CHARACTERS)
        passages[-1] += f"{text[:MOST_CHARACTERS]} "
    return Counter("en" if code in ENGLISH else code for code, _ in map(_identifier().classify, passages))


def likelihoods(text: str) -> dict[str, float]:
    return dict(_identifier().rank(text[:MOST_CHARACTERS]))


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def main_language(texts: Sequence[str]) -> str | None:
    if not texts:
        return None
    ((code, count),) = (found := languages_of(texts)).most_common(1)
    return code if count > 0.8 * found.total() else None


def check_direction(own: Languages, pairs: Sequence[tuple[str, str]]) -> None:
    """Refuse pairs that are plainly the wrong way round. Any other doubt may be the identifier's."""
    if not own[0] or not own[1] or same_language(own[0], own[1]):
        return
    seeming = main_language([target for _, target in pairs]), main_language([source for source, _ in pairs])
    if all(seeming) and not differ(own, seeming):
        raise LoomletError(
            f"The model translates from {own[0]} to {own[1]}, and the data seems to be from {own[1]} to {own[0]}. "
            "Give the source first, or choose columns with --source and --target."
        )


def foreign_language(texts: Sequence[str]) -> str | None:
    """The code of the commonest other language, if over a tenth of the text is not English."""
    others = languages_of(texts)
    total, _ = others.total(), others.pop("en", 0)
    return others.most_common(1)[0][0] if others.total() > 0.1 * total else None
