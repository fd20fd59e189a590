import random

import numpy as np
import pytest

from loomlet.config.pretraining import Keep
from loomlet.data import documents, raw_text
from loomlet.data.columns import Layout
from loomlet.data.raw_text import RawText, joined
from loomlet.data.sentences import sentences
from loomlet.data.text_vocabularies import learn_bytes, learn_word_pieces
from loomlet.data.token_cache import Column, Shelf


def surveyed(texts, hold_out=True, **keep):
    return RawText(lambda: ([text[:7], text[7:]] for text in texts), Keep(**keep), 0, hold_out)


@pytest.mark.parametrize("seed", range(4))
def test_pieces_give_the_text_and_its_tokens(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(documents, "PIECE", 20)
    rng = random.Random(seed)
    text = "".join(
        rng.choices(["word", "it's", " ", "  ", "\n", "\n\n", "é.", "12"], [9, 3, 9, 1, seed, 0.3, 2, 2], k=900)
    )
    (tmp_path / "a.txt").write_text(text, "utf-8")
    (pieces,) = map(list, documents.stream_documents([tmp_path], None, "file", Layout()))
    assert "".join(pieces) == text and max(map(len, pieces)) < 120
    for vocabulary in learn_bytes([text], 400), learn_word_pieces([text], 400, False):
        assert [x for ids in vocabulary.encode(pieces) for x in ids] == vocabulary.encode([text])[0]


@pytest.mark.parametrize("entries", [50, 10_000])
def test_each_document_is_used_once_on_one_side(monkeypatch, entries):
    monkeypatch.setattr(raw_text, "ENTRIES", entries)
    texts = [f"document number {n}" for n in random.Random(0).choices(range(400), k=500)]
    text = surveyed([*texts, " \n"])
    train, valid = joined(text.training()), joined(text.held_out())
    assert sorted(train + valid) == sorted(set(texts))
    assert (text.duplicates, text.count, text.size) == (500 - len(set(texts)), len(train), len("".join(train)))
    assert len(valid) == pytest.approx(len(train) / 19, abs=2)


@pytest.mark.parametrize("word", ["word ", "文字"])
def test_the_end_of_a_lone_document_is_held_out(word):
    text = surveyed([word * 2000])
    (train,), (valid,) = joined(text.training()), joined(text.held_out())
    assert train + valid == word * 2000
    assert len(valid) == pytest.approx(100 * len(word), abs=5)


def test_filters():
    texts = ["short", "long enough, and plain", "12,345 67,890 kg 11", "हिन्दी में एक वाक्य", "far too long " * 9]
    text = surveyed(texts, hold_out=False, shortest=10, longest=100, letters=0.8)
    assert (joined(text.training()), text.filtered) == ([texts[1], texts[3]], 3)


def test_a_share_comes_from_all_over(monkeypatch):
    monkeypatch.setattr(raw_text, "RUN", 100)
    found = sorted({piece.document for piece in surveyed([f"{n:020}" for n in range(1000)], False).training(0.1)})
    assert len(found) == pytest.approx(100, abs=25) and found[-1] > 900


def test_a_shelf_gives_back_its_sequences(monkeypatch):
    monkeypatch.setattr(Column, "KEPT", 0)
    shelf = Shelf((n // 3, range(n, 2 * n + 1)) for n in range(700))
    assert shelf.sequences(np.array([699, 0, 2])).ids.tolist() == [*range(699, 1399), 0, 2, 3, 4]
    assert shelf.documents[np.array([2, 699, 700])].tolist() == [0, 233, -1]


def test_sentences_are_found_in_lines_and_in_wrapped_prose():
    assert list(sentences("no stop here\n\nDr. Lee came. She left.")) == [
        "no stop here",
        " Dr. Lee came.",
        " She left.",
    ]
    wrapped = "It was late when the two of\nthem came home. Nobody was\nup, and the fire had long\ngone out."
    assert [each.split()[0] for each in sentences(wrapped)] == ["It", "Nobody"]


def test_ideographs_may_fill_the_vocabulary():
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 800))) * 2
    assert 1 not in learn_word_pieces([text], 1000, lowercase=False).encode([text])[0]


def test_word_pieces_are_the_same_every_time(pairs):
    texts = [german for german, _ in pairs[:500]]
    first, second = (learn_word_pieces(texts, 400, lowercase=True) for _ in range(2))
    assert first.definition == second.definition and len(first) <= 400
    assert first.decode(first.encode(["Ein MÄDCHEN ##a"])[0]) == "ein mädchen # # a"


def test_a_short_document_beside_a_long_one_is_trained_on():
    assert "short " * 80 in joined(surveyed(["long " * 2000, "short " * 80]).training())
