"""Stored models must open in every later release. The `format_*` folders are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

import loomlet
from loomlet import LoomletError

TRANSLATORS = "format_1", "format_1_gru", "format_1_carrying", "format_1_marian"
TEXT_MODELS = "format_1_lm", "format_1_masked-lm", "format_1_elmo"


@pytest.fixture
def stored(tmp_path, request):
    return Path(shutil.copytree(Path(__file__).parent / getattr(request, "param", "format_1"), tmp_path / "model"))


def lines_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.mark.parametrize("stored", TRANSLATORS, indirect=True)
def test_a_stored_model_gives_its_translations(stored):
    rows = lines_of(stored / "expected.jsonl")
    outputs = loomlet.load(stored, precision="fp32").translate([row["source"] for row in rows])
    assert outputs == [row["output"] for row in rows]


@pytest.mark.parametrize("stored", ["format_1_tuned"], indirect=True)
def test_stored_heads_give_their_predictions(stored):
    model = loomlet.load(stored, precision="fp32")
    for row in lines_of(stored / "expected.jsonl"):
        (result,) = model.predict([tuple(row["input"])], task=row["task"])
        expected = pytest.approx(row["prediction"], abs=1e-3) if row["confidence"] is None else row["prediction"]
        assert json.loads(json.dumps(result.prediction, default=vars)) == expected
        assert result.confidence == pytest.approx(row["confidence"], abs=1e-3)


@pytest.mark.parametrize("stored", [*TEXT_MODELS, "format_1_word2vec"], indirect=True)
def test_a_stored_text_model_gives_its_vectors(stored):
    (row,) = lines_of(stored / "expected.jsonl")
    assert loomlet.load(stored, precision="fp32").embed(row["text"]) == pytest.approx(row["vector"], abs=1e-4)


@pytest.mark.parametrize("stored", [*TRANSLATORS, "format_1_tuned", *TEXT_MODELS], indirect=True)
def test_a_stored_checkpoint_resumes(stored):
    before = lines_of(stored / "metrics.jsonl")[-1]
    loomlet.resume(stored, steps=before["step"] + 3)
    after = lines_of(stored / "metrics.jsonl")[-1]
    assert after["step"] == before["step"] + 3
    assert after["valid_loss"] == pytest.approx(before["valid_loss"], abs=0.05)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_truncated_file_is_a_clear_error(stored, name):
    (stored / name).write_bytes((stored / name).read_bytes()[:-40])
    with pytest.raises(LoomletError, match="damaged or incomplete"):
        loomlet.load(stored)


def test_a_newer_format_is_refused(stored):
    (stored / "config.json").write_text('{"format_version": 99}')
    with pytest.raises(LoomletError, match="newer Loomlet"):
        loomlet.load(stored)
