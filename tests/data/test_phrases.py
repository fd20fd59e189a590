"""The demo corpus is correct German and English, distinct and seeded."""

import pytest

from loomlet.data.phrases import MAX_PAIRS, SLOTS, phrase_pairs
from loomlet.errors import LoomletError


@pytest.mark.parametrize(
    ("slot", "german", "english"),
    [
        ("number", "dreiundvierzig", "forty-three"),
        ("number", "einhunderteinundzwanzig", "one hundred and twenty-one"),
        ("number", "siebenhundert", "seven hundred"),
        ("date", "am dritten Mai", "on May the third"),
        ("date", "am zwanzigsten Juli", "on July the twentieth"),
        ("date", "am einunddreißigsten März", "on March the thirty-first"),
        ("time", "halb acht", "half past seven"),
        ("time", "halb eins", "half past twelve"),
        ("time", "ein Uhr", "one o'clock"),
        ("time", "fünf nach halb drei", "twenty-five to three"),
    ],
)
def test_spelling(slot: str, german: str, english: str) -> None:
    assert dict(SLOTS[slot])[german] == english


def test_sentences_are_distinct_and_complete() -> None:
    pairs = phrase_pairs(MAX_PAIRS, seed=0)
    assert len(pairs) == len(dict(pairs)) == MAX_PAIRS
    assert all(text[0].isupper() and text[-1] in ".?" and "{" not in text for pair in pairs for text in pair)


def test_the_seed_decides_the_corpus() -> None:
    assert phrase_pairs(50, seed=1) == phrase_pairs(50, seed=1) != phrase_pairs(50, seed=2)


@pytest.mark.parametrize("count", [-1, MAX_PAIRS + 1])
def test_an_impossible_count_is_refused(count: int) -> None:
    with pytest.raises(LoomletError, match="between 0 and 80,000"):
        phrase_pairs(count, seed=0)
