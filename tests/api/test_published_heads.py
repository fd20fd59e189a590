"""Published models on slices of public data. The data is not in the repository, and is skipped where absent."""

import gzip
import json
from itertools import islice
from pathlib import Path

import pytest

import loomlet
from loomlet.data.text import read_lines

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs the public data sets")


def first_lines(name, count, folder):
    path = folder / Path(name).name.removesuffix(".gz")
    path.write_text("".join(f"{line}\n" for line in islice(read_lines(DATA / name), count)), "utf-8")
    return path


def test_sentiment(hub_model, tmp_path):
    model = hub_model("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    scores = loomlet.evaluate(model, first_lines("sst2/dev.tsv", 61, tmp_path))
    assert scores["examples"] == 60
    assert scores["accuracy"] > 88


def test_entities(hub_model, tmp_path):
    model = loomlet.load(hub_model("dslim/bert-base-NER"))
    assert loomlet.evaluate(model, first_lines("conll2003/eng.testb.gz", 700, tmp_path))["f1"] > 85
    assert model.predict("Angela Merkel lives in Berlin.").prediction == [
        {"text": "Angela Merkel", "start": 0, "end": 13, "label": "PER"},
        {"text": "Berlin", "start": 23, "end": 29, "label": "LOC"},
    ]
    assert [span["text"] for span in model.predict("4. Michael Green beat S. Waugh.").prediction] == [
        "Michael Green",
        "S. Waugh",
    ]


def test_answers(hub_model, tmp_path):
    model = loomlet.load(hub_model("distilbert/distilbert-base-cased-distilled-squad"))
    articles = json.loads(gzip.decompress((DATA / "squad1/dev-v1.1.json.gz").read_bytes()))["data"][:20]
    paragraphs = [each["paragraphs"][0] | {"qas": each["paragraphs"][0]["qas"][:1]} for each in articles]
    (tmp_path / "slice.json").write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    assert loomlet.evaluate(model, tmp_path / "slice.json")["f1"] > 80
    far = "The weather was mild that year. " * 80 + "The bridge was designed by Ada Quill."
    assert model.predict(("Who designed the bridge?", far)).prediction["text"] == "Ada Quill"
