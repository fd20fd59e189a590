"""Sentences in capitals. Few models have seen many, so one is read in ordinary case, and its translation put back."""

from itertools import count

from .patterns import Pattern
from .segments import Segment
from .vocabulary import UNK, Vocabulary

WORD, CASELESS = Pattern(r"\p{L}[\p{L}\p{M}]*"), Pattern(r"\p{Lo}")
DOTTED = "tr", "az"  # where i goes with İ, and ı with I


def in_ordinary_case(segment: Segment, vocabulary: Vocabulary, language: str | None) -> Segment:
    """As it is, unless it is all capitals and takes far fewer pieces without them: this model may know capitals."""
    if not (whole := "".join(segment.texts).replace("ß", "")).isupper() or CASELESS.search(whole):
        return segment
    places = count()
    texts = [
        WORD.sub(lambda word: _usual(word[0], next(places) == 0, vocabulary, language), text) for text in segment.texts
    ]
    before, after = (
        sum(len(ids) + 2 * ids.count(UNK) for ids in vocabulary.encode(each)) for each in (segment.texts, texts)
    )
    return segment._replace(texts=texts, recased=True) if 3 * after <= 2 * before else segment


def _usual(word: str, opens: bool, vocabulary: Vocabulary, language: str | None) -> str:
    """Its spelling of the fewest pieces; and then of the lowest ids, which commoner pieces have."""
    small = (word.replace("I", "ı") if _is_dotted(language) else word).replace("İ", "i").lower()
    forms = [form for each in {small, small.replace("ss", "ß")} for form in (each, word[0] + each[1:])] + [word]
    encoded = zip(forms, vocabulary.encode(forms), strict=True)
    known = [(len(ids), opens and x.islower(), sum(ids), x) for x, ids in encoded if vocabulary.decode(ids) == x]
    return min(known)[-1] if known else word


def in_capitals(text: str, language: str | None) -> str:
    return (text.replace("i", "İ") if _is_dotted(language) else text).upper()


def _is_dotted(language: str | None) -> bool:
    return (language or "").partition("-")[0] in DOTTED
