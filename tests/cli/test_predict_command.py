"""`predict` and `embed` on files and pipes. Most run in this process, which has already imported PyTorch."""

import csv
import datetime
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook

import loomlet
from loomlet.cli.commands import app
from loomlet.cli.streams import _as_they_arrive
from loomlet.data.table_formats import Row
from loomlet.data.tables import open_table

NAMES = ["id", "text", "prediction"]
ROWS = [["007", 'Mai, "zwei"\nUhr ', "<r>old</r>"], ["", "", ""], ["-3", "=1+1", "NA"], NAMES]


@pytest.fixture(scope="module")
def classifier(tiny_checkpoint):
    return tiny_checkpoint("bert", "classify")


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("loomlet.data.windowing.WINDOW_TEXTS", 3)
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([NAMES, *ROWS])

    def run(*arguments):
        app(list(map(str, arguments)), standalone_mode=False)
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "xlsx", "parquet"])
def test_the_table_comes_back_whole(run, classifier, suffix):
    run("predict", classifier, "in.csv", "--out", f"out.{suffix}")
    table = open_table(Path(f"out.{suffix}"), header=True)
    rows, formula = [row.cells for row in table.written], "'=1+1" if "sv" in suffix else "=1+1"
    assert table.names == [*NAMES, "prediction_2", "confidence"]
    assert [row[:3] for row in rows] == [[formula if cell == "=1+1" else cell for cell in row] for row in ROWS]
    expected = loomlet.load(classifier).predict([row[1] for row in ROWS])
    assert [(row[3] or None, float(row[4])) for row in rows] == [
        (each.prediction, each.confidence) for each in expected
    ]


def test_types_and_late_keys_are_kept(run, classifier):
    records = [{"n": 1, "day": datetime.date(2024, 5, 1), "a": {"text": "Mai", "list": [1]}}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), "in.parquet")
    run("predict", classifier, "in.parquet", "--out", "out.parquet")
    assert pyarrow.parquet.read_table("out.parquet").select(["n", "day", "a"]).to_pylist() == records
    run("predict", classifier, "in.parquet", "--out", "out.xlsx")
    row = CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()[1]
    assert row[:4] == [1, records[0]["day"], "Mai", "[1]"]
    Path("in.jsonl").write_text('{"text": ""}\n' * 1100 + '{"text": "Mai", "late": {"n": 1}}\n')
    assert json.loads(run("predict", classifier, "in.jsonl").splitlines()[-1])["late"] == {"n": 1}
    run("predict", classifier, "in.jsonl", "--out", "out.csv")
    assert Path("out.csv").read_text().splitlines()[-1].startswith("Mai,1,")


def test_numbers_and_dates_come_back_as_they_were(run, classifier):
    record = {"id": 1001, "card": 4000123412341230, "born": datetime.date(1850, 1, 2), "x": float("nan"), "text": "Mai"}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([record]), "in.parquet")
    assert json.loads(run("predict", classifier, "in.parquet"))["x"] is None
    run("predict", classifier, "in.parquet", "--out", "out.xlsx")
    assert run("predict", classifier, "out.xlsx").splitlines()[1].startswith("1001,4000123412341230,1850-01-02,")
    run("predict", classifier, "out.xlsx", "--out", "out.jsonl")
    assert Path("out.jsonl").read_text().startswith('{"id": 1001, "card": 4000123412341230,')


def test_lines_give_lines(run, classifier):
    Path("in.txt").write_text("text\n\na, b\tc\n")
    expected = loomlet.load(classifier).predict(["text", "", "a, b\tc"])
    assert run("predict", classifier, "in.txt").splitlines() == [
        f"{r.prediction or ''}\t{r.confidence}" for r in expected
    ]
    objects = list(map(json.loads, run("predict", classifier, "in.txt", "--json").splitlines()))
    assert objects == [{"prediction": each.prediction, "confidence": each.confidence} for each in expected]


def test_a_lone_cr_does_not_split_a_row(run, classifier):
    Path("in.txt").write_bytes(b"a\rb\n")
    run("predict", classifier, "in.txt", "--out", "out.tsv")
    assert Path("out.tsv").read_bytes().startswith(b'text\tprediction\tconfidence\n"a\rb"\t')


def test_embed_writes_an_array(run, classifier):
    run("embed", classifier, "in.csv", "--out", "out.npy", "--pooling", "first")
    expected = loomlet.load(classifier).embed([row[1] for row in ROWS], pooling="first")
    np.testing.assert_array_equal(np.load("out.npy"), expected, strict=True)


def test_evaluate_prints_any_tasks_scores(run, classifier):
    Path("t.csv").write_text("text,label\nMai,good\nJuni,0\n")
    out = run("evaluate", classifier, "t.csv", "--examples", 1)
    assert all(words in out for words in ("Worst:", "recall", "macro_f1", "on 2 examples"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict in.csv --out in.csv", "is the input"),
        ("predict in.csv --out out.xlsx --json", "--json writes text"),
        ("predict in.csv --out out.csv --text body", "no column called 'body'"),
        ("predict missing.csv", "does not exist"),
        ("embed in.csv --out out.csv", ".npy"),
        ("embed in.csv --out out.npy --pooling median", "'first'"),
    ],
)
def test_a_mistake_leaves_no_file(run, classifier, tmp_path, arguments, message):
    verb, *rest = arguments.split()
    with pytest.raises(loomlet.LoomletError, match=message):
        run(verb, classifier, *rest)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_a_flood_arrives_in_bounded_windows_and_then_its_error():
    def rows():
        yield from (Row(number, ["x" * 100_000]) for number in range(50))
        raise loomlet.LoomletError("broken")

    windows = []
    with pytest.raises(loomlet.LoomletError, match="broken"):
        windows.extend(_as_they_arrive(rows()))
    assert [row.line for window in windows for row in window] == list(range(50))
    assert max(map(len, windows)) <= 6


def test_a_piped_table_gets_each_answer_at_once(tiny_checkpoint):
    arguments = [sys.executable, "-m", "loomlet", "predict", tiny_checkpoint("bert", "answer"), "--json"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for line in b"question\tcontext\nWhen?\tMai\n", b"Who?\tMai\n":
            process.stdin.write(line)
            assert json.loads(process.stdout.readline())["prediction"]["text"] in "Mai"
    assert process.returncode == 0


@pytest.mark.parametrize(("name", "line"), [("masks.txt", 6), ("masks.csv", 7)])
def test_a_row_without_a_mask_is_named_by_its_line(run, tiny_checkpoint, name, line):
    header = "text\n" * name.endswith(".csv")
    Path(name).write_text(header + "Mai [MASK]\n" * 3 + "\nJuni [MASK]\nJuli\n")
    with pytest.raises(loomlet.LoomletError, match=f"{name}, line {line}: .*'Juli' has none"):
        run("predict", tiny_checkpoint("bert", "masked_lm"), name)
