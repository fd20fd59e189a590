"""A model scores full marks against its own predictions, whatever the head."""

import json

import pandas
import pytest

import loomlet


@pytest.fixture
def texts(pairs):
    return [english for _, english in pairs[:12]]


@pytest.fixture
def load(tiny_checkpoint):
    return lambda head, family="bert", **config: loomlet.load(tiny_checkpoint(family, head, **config))


def test_classify(load, texts, capsys):
    model = load("classify")
    labels = [result.prediction.upper() for result in model.predict(texts)]
    frame = pandas.DataFrame({"text": texts, "label": [*labels[:10], "awful", None]})
    scores = loomlet.evaluate(model, frame, examples=1)
    assert (scores["examples"], scores["accuracy"]) == (11, pytest.approx(100 * 10 / 11))
    assert scores.keys() >= {"macro_f1", "matthews", "per_class"}
    assert (scores["worst"][0]["input"], scores["worst"][0]["reference"]) == (texts[10], "awful")
    messages = capsys.readouterr().err
    assert "'awful'" in messages
    assert "Skipped rows: 1" in messages


def test_several_labels(load, texts):
    model = load("classify", problem_type="multi_label_classification")
    frame = pandas.DataFrame({"text": texts, "labels": ["; ".join(each.prediction) for each in model.predict(texts)]})
    assert loomlet.evaluate(model, frame)["accuracy"] == 100


def test_similarity(load, texts):
    model, frame = load("similarity"), pandas.DataFrame({"a": texts, "b": texts[::-1]})
    frame["score"] = [-result.prediction for result in model.predict(frame)]
    assert loomlet.evaluate(model, frame) == pytest.approx({"pearson": -100, "spearman": -100, "examples": 12})
    with pytest.raises(loomlet.LoomletError, match="line 1: the score 'high' is not a number"):
        loomlet.evaluate(model, frame.assign(score="high"))


def test_tag(load, tmp_path):
    model, words = load("tag"), ["it", "is", "half", "past", "three", "on", "Monday"] * 20
    text, tags = " ".join(words), ["O"] * len(words)
    for span in model.predict(text).prediction:
        first, count = text[: span["start"]].count(" "), len(span["text"].split())
        tags[first : first + count] = [f"{'I' if n else 'B'}-{span['label'].lower()}" for n in range(count)]
    (tmp_path / "t.conll").write_text("".join(f"{word} {tag}\n" for word, tag in zip(words, tags, strict=True)))
    scores = loomlet.evaluate(model, tmp_path / "t.conll", examples=1)
    assert [scores[key] for key in ("f1", "precision", "recall", "accuracy", "examples")] == [100, 100, 100, 100, 1]


def test_answer(load, texts, tmp_path):
    model, context = load("answer"), " ".join(texts)
    results = model.predict([(text, context) for text in texts])
    qas = [{"question": text, "answers": [each.prediction]} for text, each in zip(texts, results, strict=True)]
    (tmp_path / "t.json").write_text(json.dumps({"data": [{"paragraphs": [{"context": context, "qas": qas}]}]}))
    assert loomlet.evaluate(model, tmp_path / "t.json") == {"exact_match": 100, "f1": 100, "examples": 12}


def test_masking_is_seeded(load, texts, tmp_path):
    (path := tmp_path / "t.txt").write_text("\n\n".join(f"{text}. And more.\nThe end." for text in texts))
    model = load("pretraining")
    scores = loomlet.evaluate(model, path, documents="paragraph", examples=2)
    assert scores == loomlet.evaluate(model, path, documents="paragraph", examples=2)
    assert scores.keys() >= {"mlm_accuracy", "nsp_accuracy", "loss"}
    assert (scores["examples"], len(scores["best"]), len(scores["worst"])) == (12, 2, 2)
    alone = loomlet.evaluate(model, path, documents="paragraph", task="next_sentence")
    assert alone["nsp_accuracy"] == scores["nsp_accuracy"]
    assert "nsp_accuracy" not in loomlet.evaluate(load("masked_lm", "roberta"), path)


@pytest.mark.parametrize("option", [{"stride": 4}, {"last_word": True}, {"bleu_tokenize": "13a"}, {"source": "de"}])
def test_another_tasks_option_is_refused(load, option):
    with pytest.raises(loomlet.LoomletError, match="does not apply to this model's task, classify"):
        loomlet.evaluate(load("classify"), "unread.csv", **option)


def test_a_json_array_counts_rows_and_not_lines(load, tmp_path):
    rows = [{"a": "one", "b": "two", "score": score} for score in (1, "high")]
    (tmp_path / "pairs.json").write_text(json.dumps(rows, indent=2))
    with pytest.raises(loomlet.LoomletError, match="row 2: the score 'high'"):
        loomlet.evaluate(load("similarity"), tmp_path / "pairs.json")


def test_queries_with_one_candidate_each_are_not_ranked(load):
    frame = pandas.DataFrame({"query": list("abcd"), "passage": "it", "label": [0, 1, 0, 1]})
    with pytest.raises(loomlet.LoomletError, match="little to rank"):
        loomlet.evaluate(load("similarity"), frame, task="rank")


def test_numbered_tags_are_not_matched_by_their_place(load, tmp_path):
    (path := tmp_path / "ids.conll").write_text("the 0\nit 1\n\non 0\ntwo 2\n")
    with pytest.raises(loomlet.LoomletError, match="knows none of the labels"):
        loomlet.evaluate(load("tag"), path)
