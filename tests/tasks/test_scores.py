from pathlib import Path

import numpy as np
import pytest

from loomlet.data.labelled import Example
from loomlet.errors import LoomletError
from loomlet.tasks import answer, similarity
from loomlet.tasks.head import Prediction
from loomlet.tasks.labels import Labels
from loomlet.tasks.masking import Passage, masked, sentence_pairs
from loomlet.tasks.scoring import label_scores
from loomlet.tasks.tag import entities
from loomlet.tasks.translation_scores import bleu_metric, corpus_scores


@pytest.mark.parametrize(
    "tags", ["I-A I-A B-A O I-B I-A", "B-A I-A B-A O B-B B-A", "B-A E-A S-A O S-B S-A", "B-A L-A U-A O U-B U-A"]
)
def test_every_scheme_spells_the_same_entities(tags):
    assert entities(tags.split()) == [(0, 1, "A"), (2, 2, "A"), (4, 4, "B"), (5, 5, "A")]


def test_a_plain_tag_covers_one_word():
    assert entities(["NOUN", "NOUN", "-LRB-"]) == [(0, 0, "NOUN"), (1, 1, "NOUN"), (2, 2, "-LRB-")]


def test_labels_match_by_name_or_number(capsys):
    labels = Labels(["NEGATIVE", "POSITIVE"])
    matched = labels.match([["positive"], ["0"], ["1.0"], ["meh"]], Path("t.csv"))
    assert matched == [["POSITIVE"], ["NEGATIVE"], ["POSITIVE"], ["meh"]]
    assert "'meh' (1)" in capsys.readouterr().err
    assert [Labels(["1", "2"]).find(written) for written in ("0", "1.0", "2")] == [None, "1", "2"]
    with pytest.raises(LoomletError, match=r"none of the labels in t\.csv: 'spam'"):
        labels.match([["spam"]], Path("t.csv"))


def test_label_scores():
    scores = label_scores([["a"], ["a"], ["a"], ["b"]], [["a"], ["a"], ["b"], ["b"]], several=False)
    expected = 75, (80 + 200 / 3) / 2, 100 / 3**0.5
    assert (scores["accuracy"], scores["macro_f1"], scores["matthews"]) == pytest.approx(expected)
    assert scores["per_class"]["b"] == pytest.approx({"precision": 50, "recall": 100, "f1": 200 / 3, "examples": 1})
    assert label_scores([["a", "b"], []], [["a"], []], several=True)["accuracy"] == 50


def test_squad_scores():
    cells = ['["The Cat!", "a dog"]', "black cat", "", "[]"]
    examples = [Example(("q", "a black cat"), cell, Path(), 1) for cell in cells]
    results = [Prediction({"text": text}, 1) for text in ["cat", "cat", "", "cat"]]
    scores, _ = answer.score(None, examples, answer.references(None, examples), results)
    assert scores == pytest.approx({"exact_match": 50, "f1": 100 * (2 + 2 / 3) / 4})


def test_masking_follows_berts_shares():
    seen, places = masked([-1] * 20_000, -2, 100, np.random.default_rng(0))
    picked = np.take(seen, places)
    assert len(places) == 3000
    assert set(np.delete(seen, places)) == {-1}
    assert [np.mean(picked == -2), np.mean(picked == -1)] == pytest.approx([0.8, 0.1], abs=0.02)


def test_a_false_continuation_is_from_another_document():
    group = [Passage(number // 2, [[number // 2]] * 3) for number in range(40)]
    pairs = list(sentence_pairs(group, 10, np.random.default_rng(0)))
    assert {(label, first[0] != second[0]) for (first, second), label in pairs} == {(0, False), (1, True)}


def test_a_memorys_tags_are_no_words_to_score():
    pair, output = (
        ("Hund", "<inline:1w.1>Purple elephants eat spaghetti</inline:1w.1>"),
        "<inline:1w.1>A dog</inline:1w.1>",
    )
    assert corpus_scores([pair], [output], bleu_metric([pair]))["bleu"] == 0


def test_a_thousands_separator_is_not_taken_for_a_decimal_point():
    def scores(*labels):
        return similarity.references(None, [Example(("a",), label, Path("t.csv"), 1) for label in labels])

    assert scores("5", "2,333") + scores("910", "2,198", "0,5") == [5, 2.333, 910, 2.198, 0.5]
    assert scores("105.125", "100") == [105.125, 100]
    with pytest.raises(LoomletError, match="thousands"):
        scores("910", "2,198")


def test_answers_that_no_context_holds_are_refused():
    with pytest.raises(LoomletError, match="No answer in"):
        answer.references(None, [Example(("How many?", "It had 308."), "{'text': ['308']}", Path("t.csv"), 1)])


@pytest.mark.parametrize(
    ("target", "way"), [("猫が好きです。", "char"), ("猫 が 好き です 。", "13a"), ("Katzen", "13a")]
)
def test_bleu_counts_characters_where_no_spaces_mark_words(target, way):
    pairs = [("cats", target)]
    assert f"tok:{way}" in corpus_scores(pairs, [target], bleu_metric(pairs))["signature"]
