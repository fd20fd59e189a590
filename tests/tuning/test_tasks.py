"""Each task learns, on encoders and on causal models, and its saved model predicts as it should."""

import json

import pandas
import pytest

import loomlet
from loomlet.data.word_spans import WORDS

MAIN = {"classify": "accuracy", "pair": "accuracy", "similarity": "spearman", "rank": "map", "choose": "accuracy"}
MAIN |= {"tag": "f1", "answer": "f1"}


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.parametrize("task", MAIN)
def test_a_task_is_learnt(tune, made, task, family):
    model = tune(task.replace("pair", "classify"), made(task), family, steps=150)
    for each in model, loomlet.load(model.folder):  # in fp32, and on the default path
        assert loomlet.evaluate(each, made(task, 60, seed=1))[MAIN[task]] > 85


@pytest.mark.parametrize("family", ["roberta", "openai-gpt"])
def test_saved_and_reloaded_scores_as_in_training(command, made, backbones, tmp_path, family):
    valid, options = made("pair", 80, seed=1), ["--precision", "fp32", "--json"]
    train = "train", "classify", made("pair"), "--valid", valid, "--from", backbones[family], "--steps", 12
    trained = json.loads(command(*train, "--out", tmp_path / "m", *options)[0])["valid"]
    reloaded = loomlet.evaluate(loomlet.load(tmp_path / "m", precision="fp32"), valid)
    assert reloaded["per_class"] == trained["per_class"]
    assert trained["accuracy"] < 100


def test_similarity_keeps_its_scale_and_is_symmetric_in_gpt(tune, made):
    model = tune("similarity", made("similarity"), "openai-gpt", steps=150)
    forward, backward = model.predict([("it is ten on", "two at the of"), ("two at the of", "it is ten on")])
    assert forward.prediction == backward.prediction == pytest.approx(13, abs=0.6)


def test_gpt_frames_a_pair_with_tokens_that_no_text_spells(tune, made, backbones):
    size = loomlet.load(backbones["gpt2"], precision="fp32").bundle.config.vocab_size
    model = tune("classify", made("pair"), "gpt2", steps=1)
    assert model.frame.pair([1], [2]).ids == [size, 1, size + 1, 2, size + 2]
    assert max(model.bundle.vocabulary.encode(["<start><delimiter><extract>"])[0]) < size


def test_the_auxiliary_loss_has_its_weight(tune, made):
    def first_loss(weight):
        model = tune("classify", made("classify"), "gpt2", steps=1, settings={"loss.language_model": weight})
        return json.loads((model.folder / "metrics.jsonl").read_text().splitlines()[0])["loss"]

    half, whole, double = map(first_loss, [0.5, 1, 2])
    assert double - whole == pytest.approx(2 * (whole - half), rel=1e-4)
    assert 5 < double - whole < 7.5  # about the log of the vocabulary's size


def test_unanswerable_questions_get_no_answer(tune, made):
    model = tune("answer", made("answer"), steps=150)
    found = model.predict([("is it", "it is on the ten of at is"), ("is it", "it is on the of at is")])
    assert [each.prediction["text"] for each in found] == ["ten", ""]


def test_what_matters_may_lie_past_the_first_window(tune, made_rows, write_rows, tmp_path):
    rows = [row | {"text": "it is on " * 8 + row["text"]} for row in made_rows("classify")]
    model = tune("classify", write_rows(tmp_path / "long.csv", rows), steps=200, settings={"batch.max_length": 20})
    assert [
        each.prediction for each in model.predict(["it is on " * 8 + f"{x} at the of" for x in ("one", "ten")])
    ] == [
        "ONE",
        "TEN",
    ]


def test_the_tagger_scores_every_word_of_a_long_text(tune, made):
    found = tune("tag", made("tag"), steps=100, settings={"batch.max_length": 16}).predict("it is ten on " * 50)
    assert [(span["start"], span["label"]) for span in found.prediction] == [(6 + 13 * i, "TEN") for i in range(50)]


def test_a_frame_trains_and_its_columns_are_remembered(tune, made_rows):
    frame = pandas.DataFrame(made_rows("classify")).rename(columns={"text": "b", "label": "c"})
    frame.insert(0, "a", "some other prose")
    model = tune("classify", frame, steps=100, text="b", label="c")
    assert loomlet.evaluate(model, frame)["accuracy"] > 95
    assert model.predict(frame[["a", "b"]][:5]) == model.predict(list(frame["b"][:5]))


def test_the_command_writes_choices_back_into_the_table(tune, made, command):
    model, table = tune("choose", made("choose"), steps=100), made("choose", 5, seed=2)
    command("predict", model.folder, table, "--out", out := model.folder / "out.csv")
    written = pandas.read_csv(out)
    assert list(written) == [*pandas.read_csv(table), "prediction", "confidence"]
    assert all("ten" in choice for choice in written["prediction"])


def test_a_word_with_punctuation_inside_is_one_entity(tune, tmp_path):
    lines = (f"{word} O\n{i % 10}/{i % 7}:{i % 3} B-CODE\n{word} O\n" for i in range(200) for word in ("it", "on"))
    (path := tmp_path / "a.conll").write_text("\n".join(lines))
    found = tune("tag", path, steps=100).predict("it 4/2:1 it").prediction
    assert [(span["text"], span["label"]) for span in found] == [("4/2:1", "CODE")]


def test_answers_may_be_as_long_as_those_that_were_learnt(tune, tmp_path, write_rows):
    clause = "one " + "a " * 32 + "ten"
    contexts = (f"{'b ' * (i % 9)}{clause}{' c' * (i // 9)}" for i in range(90))
    rows = [{"question": "is it", "context": context, "answer": clause} for context in contexts]
    model = tune("answer", write_rows(tmp_path / "a.csv", rows), steps=80)
    assert model.predict(("is it", f"b {clause} c")).prediction["text"] == clause


def test_a_published_reranker_is_scored_and_continued_as_one(tune, made, tiny_checkpoint, capsys):
    start = tiny_checkpoint("bert", "similarity")
    before = loomlet.evaluate(loomlet.load(start, precision="fp32"), made("rank"), task="rank")["map"]
    model = tune("rank", made("rank"), start, steps=1, settings={"optimizer.rate": 1e-12})
    assert loomlet.evaluate(model, made("rank"))["map"] == pytest.approx(before, abs=0.5)
    assert "goes on from" in capsys.readouterr().err


def test_a_tagger_gains_a_type(tune, made, tmp_path):
    first = tune("tag", made("tag"), steps=150)
    (path := tmp_path / "a.conll").write_text(made("tag").read_text() + "\nit B-NEW\n\non B-NEW\n\nat B-NEW\n")
    model = tune("tag", path, first.folder, steps=1)
    assert model.heads["tag"].config.labels == (*first.heads["tag"].config.labels, "B-NEW", "I-NEW")


def test_the_words_that_are_tagged():
    words = [
        "1.",
        " 📍",
        "Ulm",
        "→",
        "Rom",
        "❤️",
        " M.",
        " O'Neill-Roth",
        "'s",
        " do",
        "n't",
        " 私",
        "は",
        " U.S.",
        " a@b.org",
        ".",
    ]
    assert [word for word, _ in WORDS.pre_tokenize_str("".join(words))] == list(map(str.strip, words))


def test_a_tagger_reads_attached_punctuation_as_its_files_have_it(tiny_checkpoint):
    written, spaced = loomlet.load(tiny_checkpoint("roberta", "tag")).predict(["it, (ten).", "it , ( ten ) ."])
    assert written.confidence == spaced.confidence


def test_a_long_text_is_tagged_as_its_sentences_are(tiny_checkpoint, pairs):
    model, lines = loomlet.load(tiny_checkpoint("bert", "tag")), [english for _, english in pairs[:40]]
    whole, apart = model.predict(text := " ".join(lines)), model.predict(lines)
    assert [(text[x["start"] : x["end"]], x["label"]) for x in whole.prediction] == [
        (x["text"], x["label"]) for each in apart for x in each.prediction
    ]


def test_the_spaces_around_a_text_do_not_count(tune, made):
    padded, plain = tune("classify", made("classify"), "roberta", steps=1).predict([" it is ten   \n", "it is ten"])
    assert padded == plain
