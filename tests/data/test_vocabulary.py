import random

import pytest

from loomlet.data.vocabulary import EOS, UNK, learn_subwords, learn_words


@pytest.fixture(scope="module")
def subwords(pairs):
    return learn_subwords([text for pair in pairs for text in pair], 500)


def test_no_character_is_unknown(subwords):
    rng = random.Random(0)
    alphabet = "abcä ß.,-日本語👍\u00a0▁Ġ<>09\u200dжع"
    texts = ["".join(rng.choices(alphabet, k=20)) for _ in range(200)] + ["<eos> <unk> <0x41>"]
    for text, ids in zip(texts, subwords.encode(texts), strict=True):
        assert min(ids) > EOS
        assert subwords.decode(ids) == " ".join(filter(None, text.strip().split(" ")))


def test_forms_of_the_same_text_get_the_same_ids(subwords):
    assert subwords.encode(["fünf Uhr"]) == subwords.encode([" fu\u0308nf\t\u2028 Uhr\r"])


def test_learning_repeats_even_with_more_characters_than_room():
    rng = random.Random(0)
    texts = ["".join(chr(0x4E00 + rng.randrange(900)) for _ in range(9)) for _ in range(300)]
    first, second = (learn_subwords(texts, 400) for _ in range(2))
    assert first.definition == second.definition
    assert len(first) <= 400


def test_halves_spell_their_piece(subwords):
    spell = subwords.tokenizer.id_to_token
    merged = [(token, left, right) for token, (left, right) in enumerate(subwords.halves.tolist()) if left >= 0]
    assert len(merged) > 100
    assert all(spell(token) == spell(left) + spell(right) for token, left, right in merged)


def test_words_are_all_kept_by_falling_frequency():
    words = learn_words(["A man's T-shirt, a dog.", "a dog, a cat"], None)
    assert [words.tokenizer.id_to_token(i) for i in range(5)] == ["<unk>", "<pad>", "<sos>", "<eos>", "a"]
    assert words.decode(words.encode(["A man's T-shirt, a cat."])[0]) == "A man's T-shirt, a cat."
    assert words.encode(["zebra"]) == [[UNK]]
