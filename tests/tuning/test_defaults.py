"""Labels as users write them, the held-out share, the backbone, calibration and the report."""

import json
import random
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch

import loomlet
from loomlet import LoomletError
from loomlet.config.recipe import Budget
from loomlet.config.tuning import TaskConfig
from loomlet.data.holding_out import hold_out
from loomlet.data.labelled import Example
from loomlet.tasks import answer, choose
from loomlet.tasks.choices import Choices
from loomlet.tasks.labels import Labels, merged_spellings
from loomlet.tasks.temperature import temperature
from loomlet.training.tuning.auto import choose_backbone
from loomlet.training.tuning.material import read_material


def test_labels_are_merged_skipped_kept_and_named(tune, made_rows, tmp_path, capsys):
    spellings = {"ONE": [28, "28", 28.0], "TWO": ["Spam", "Spam", "Spam", " spam ", "SPAM"], "TEN": ["NA"]}
    rows = [
        row | {"label": spellings[row["label"]][i % len(spellings[row["label"]])]}
        for i, row in enumerate(made_rows("classify"))
    ]
    rows += [{"text": "at at", "label": "lone"}, {"text": "of of", "label": None}, {"text": "on on", "label": " "}]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model, said = tune("classify", path, steps=100), capsys.readouterr().err
    assert model.head().config.labels == ("28", "NA", "Spam", "lone")
    assert "'SPAM' into 'Spam'" in said
    assert "Skipped rows: 2 " in said

    path.write_text('{"text": "it is one", "label": 28}\n{"text": "it is two", "label": "new"}')
    assert loomlet.evaluate(model, path)["accuracy"] == 50
    assert "'new' (1)" in capsys.readouterr().err


def test_a_rare_class_is_still_predicted(tune, write_rows, tmp_path):
    """A third of the texts with the cue are rare ones, so the best guess by frequency alone is always "usual"."""
    rng, rows = random.Random(0), []
    for i in range(880):
        words = [*rng.choices(["it", "is", "on", "at", "of", "the"], k=4), "ten" if i % 11 < 3 else "two"]
        rows.append({"text": " ".join(words), "label": "usual" if i % 11 else "rare"})
    path = write_rows(tmp_path / "skewed.csv", rows)
    model = tune("classify", path, steps=100, settings={"batch.examples": 64})
    assert loomlet.evaluate(model, path)["per_class"]["rare"]["recall"] > 60


@pytest.mark.parametrize("seed", range(5))
def test_holding_out_loses_no_row_and_splits_no_group(seed):
    rng = random.Random(seed)
    items = [(f"text {rng.randrange(150)}", min(rng.randrange(40), rng.randrange(40)), i) for i in range(400)]
    train, valid = hold_out(items, lambda item: item[0], lambda item: [item[1]], seed)
    assert sorted(train + valid) == sorted(items)
    assert 40 <= len(valid) <= 100
    assert not {item[0] for item in train} & {item[0] for item in valid}
    assert {item[1] for item in train} == {item[1] for item in items}


@pytest.mark.parametrize("seed", range(10))
def test_a_rare_class_is_validated_too(seed):
    items = [(f"text {i}", i % 11 == 0) for i in range(100)]
    assert {label for _, label in hold_out(items, lambda item: item[0], lambda item: [item[1]], seed)[1]} == {0, 1}


def test_tags_are_merged_and_documents_held_out_whole(tmp_path):
    lines = (f"-DOCSTART- O\n\nAda B-PER\nno{n} I-per\n\nBob{n} B-PER\n\n" for n in range(40))
    (path := tmp_path / "names.conll").write_text("".join(lines))
    material = read_material("tag", TaskConfig(task="tag", data=(str(path),)), 0, Path())
    assert material.labels == ["O", "B-PER", "I-PER"]
    assert not {each.document for each in material.train} & {each.document for each in material.valid}


def test_a_grade_with_a_minus_is_a_label_of_its_own():
    labels = Labels(["A", "A-", "B", "not_sure"], by_place=False)
    assert list(map(labels.find, ["a-", "B-", "Not sure"])) == ["A-", None, "not_sure"]


def test_choices_counted_from_zero_stay_so_in_a_file_with_no_zero(tune, made_rows, write_rows, tmp_path):
    rows = [row | {"answer": "ABC".index(row["answer"])} for row in made_rows("choose")]
    model = tune("choose", write_rows(tmp_path / "all.csv", rows), steps=100)
    assert loomlet.evaluate(model, write_rows(tmp_path / "t.csv", [x for x in rows if x["answer"]]))["accuracy"] > 90


def test_a_continued_similarity_takes_a_new_scale(tune, made, made_rows, write_rows, tmp_path):
    rows = [row | {"score": 100 * row["score"]} for row in made_rows("similarity")]
    first, gentle = tune("similarity", made("similarity"), steps=100), {"optimizer.rate": 1e-4}
    model = tune("similarity", write_rows(tmp_path / "t.csv", rows), first.folder, steps=5, settings=gentle)
    assert model.predict([("it is ten on", "two at the of")])[0].prediction == pytest.approx(1300, abs=100)


def test_the_temperature_undoes_overconfidence():
    torch.manual_seed(0)
    logits = 2 * torch.randn(5000, 4)
    gold = torch.multinomial(logits.softmax(1), 1)[:, 0].tolist()
    assert temperature([Choices(3 * logits, gold, [])]) == pytest.approx(3, rel=0.06)


@pytest.mark.parametrize(
    ("text", "minutes", "expected"),
    [
        ("My order number {} never arrived, and nobody answers the phone.", 60, "FacebookAI/roberta-base"),
        ("My order number {} never arrived, and nobody answers the phone.", 1, "all-MiniLM-L6-v2"),
        ("Meine Bestellung {} ist nie angekommen, und niemand geht ans Telefon.", 60, "xlm-roberta-base"),
        ("Meine Bestellung {} ist nie angekommen, und niemand geht ans Telefon.", 1, "multilingual-MiniLM-L12-v2"),
    ],
)
def test_the_backbone_suits_the_language_and_the_budget(write_rows, tmp_path, text, minutes, expected):
    path = write_rows(tmp_path / "t.csv", [{"text": text.format(i), "label": "ab"[i % 2]} for i in range(3000)])
    material = read_material("classify", TaskConfig(task="classify", data=(str(path),)), 0, Path())
    name, why = choose_backbone([material], Budget(minutes=minutes), 2e11)
    assert name.endswith(expected)
    assert ("(de)" in why) == text.startswith("Meine")


def test_the_report_leads_with_the_wrong_label_and_shows_it_as_text(tune, made, made_rows, write_rows, tmp_path):
    rows = [*made_rows("classify", 40, seed=1), {"text": "ten ten <b>|", "label": "ONE"}]
    folder = tune("classify", made("classify"), steps=100, valid=write_rows(tmp_path / "v.csv", rows)).folder
    report = (folder / "report.md").read_text()
    assert "the commonest label" in report
    assert "| TWO | 100.00 | 100.00 |" in report
    assert "--- |\n| ten ten \\<b\\>\\| | ONE | TEN |" in report
    assert (folder / "confusion.png").read_bytes().startswith(b"\x89PNG")
    assert not any(private in (folder / "README.md").read_text() for private in ("ten ten", str(tmp_path.parent)))


@pytest.mark.parametrize(
    ("task", "table", "message"),
    [
        ("classify", "text,label\n" + "".join(f"text {i},same\n" for i in range(20)), "Every label"),
        ("classify", "text,label\n" + "".join(f"text {i},id{i}\n" for i in range(99)), "a label of its own|too few"),
        ("classify", "text,label\na b,x\nc d,y\n", "too few"),
        ("similarity", "text1,text2,score\n" + "".join(f"a {i},b c,{i or 'n/a'}\n" for i in range(20)), "line 2"),
        ("rank", "query,candidate,label\na b,c d,1\na b,e f,0\ng h,i j,2\n", "line 4"),
        ("choose", "context,choice1,choice2,answer\n" + "".join(f"a {i},b,c,3\n" for i in range(20)), "its 2 choices"),
    ],
)
def test_unusable_data_is_a_clear_error(tune, tmp_path, task, table, message):
    (tmp_path / "t.csv").write_text(table)
    with pytest.raises(LoomletError, match=message):
        tune(task, tmp_path / "t.csv", steps=1)
    assert not (tmp_path / "model-0").exists()


def test_what_joins_a_labels_words_makes_no_class():
    assert set(merged_spellings(["a b", "a b", "a-b", "A_b", "a  b", "-1", "1"]).values()) == {"a b", "-1", "1"}


def test_a_label_is_found_as_predict_wrote_it():
    assert Labels(["+", "-"]).find("'+") == "+"


def test_a_continued_classifier_gains_a_code_that_equals_an_old_one(tune, made_rows, write_rows, tmp_path):
    codes = {"ONE": "1.1", "TWO": "2.1", "TEN": "1.10"}
    rows = [row | {"label": codes[row["label"]]} for row in made_rows("classify")]
    first = tune("classify", write_rows(tmp_path / "a.csv", [row for row in rows if row["label"] != "1.10"]), steps=1)
    model = tune("classify", write_rows(tmp_path / "b.csv", rows), first.folder, steps=1)
    assert model.head().config.labels == ("1.1", "2.1", "1.10")


def test_one_slip_does_not_turn_answers_into_positions():
    head = SimpleNamespace(config=SimpleNamespace(first_choice=1))
    sums = [Example(("1 + 1", "2", "1"), "2", Path("quiz"), 1)] * 20
    city = Example(("Capital", "Rome", "Paris"), "paris", Path("quiz"), 21)
    assert choose.references(head, [*sums, city]) == ["2"] * 20 + ["Paris"]
    assert choose.references(head, [*sums[:2], city, city._replace(label="A")]) == ["2", "2", "Paris", "Rome"]
    assert choose.references(head, [sums[0], city._replace(label="2")]) == ["1", "Paris"]


def test_an_answer_may_be_spelt_like_an_article():
    asked = [Example(("Which?", "Vitamin A one"), cell, Path(), 1) for cell in ('["A"]', '["the", "A one"]', "[]")]
    assert answer.references(None, asked) == [["A"], ["A one"], [""]]


def test_validating_on_training_rows_is_pointed_out(made, tmp_path, capsys):
    files = (str(made("classify")),)
    read_material("classify", TaskConfig(task="classify", data=files, valid=files), 0, tmp_path)
    assert "also trained on" in capsys.readouterr().err


def test_a_pair_and_its_reverse_are_not_on_both_sides(tmp_path, write_rows):
    rows = [{"s1": f"{a} {i}", "s2": f"{b} {i}", "score": i} for i in range(200) for a, b in ("ab", "ba")]
    config = TaskConfig(task="similarity", data=(str(write_rows(tmp_path / "a.csv", rows)),))
    material = read_material("similarity", config, 0, tmp_path)
    assert not {each.label for each in material.train} & {each.label for each in material.valid}


def test_a_published_head_takes_the_users_spelling(tune, made_rows, write_rows, tiny_checkpoint, tmp_path):
    start = tiny_checkpoint("bert", "classify")
    names = [name.swapcase() for name in loomlet.load(start).head().config.labels]
    rows = [row | {"label": names[i % len(names)]} for i, row in enumerate(made_rows("classify"))]
    assert list(tune("classify", write_rows(tmp_path / "a.csv", rows), start, steps=1).head().config.labels) == names


def test_an_export_still_reads_a_pair(tune, made_rows, write_rows, tmp_path):
    rows = [dict(zip(["text", "claim", "label"], row.values(), strict=True)) for row in made_rows("pair")]
    model = tune("classify", write_rows(tmp_path / "a.csv", rows), text=["text", "claim"], steps=1)
    loomlet.export(model.folder, "huggingface", tmp_path / "out")
    assert loomlet.load(tmp_path / "out").head().config.columns.text == ("text", "claim")


def test_every_row_of_a_frame_from_qualtrics_gets_a_result(tune, made):
    frame = pd.DataFrame({"text": ["Your view", '{"ImportId":"QID1"}', "it is one", "it is ten"]})
    assert len(tune("classify", made("classify"), steps=1).predict(frame)) == 4
