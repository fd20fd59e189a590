"""Stored models must open in every later release. `format_1` is never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

import loomlet
from loomlet import LoomletError


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "model"))


def test_a_stored_model_gives_its_translations(stored):
    rows = [json.loads(line) for line in (stored / "expected.jsonl").read_text("utf-8").splitlines()]
    outputs = loomlet.load(stored, precision="fp32").translate([row["source"] for row in rows])
    assert outputs == [row["output"] for row in rows]


def test_a_stored_checkpoint_resumes(stored):
    def last_line():
        return json.loads((stored / "metrics.jsonl").read_text().splitlines()[-1])

    before = last_line()
    loomlet.resume(stored, steps=before["step"] + 3)
    assert last_line()["step"] == before["step"] + 3
    assert last_line()["valid_loss"] == pytest.approx(before["valid_loss"], abs=0.05)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_truncated_file_is_a_clear_error(stored, name):
    (stored / name).write_bytes((stored / name).read_bytes()[:-40])
    with pytest.raises(LoomletError, match="damaged or incomplete"):
        loomlet.load(stored)


def test_a_newer_format_is_refused(stored):
    (stored / "config.json").write_text('{"format_version": 99}')
    with pytest.raises(LoomletError, match="newer Loomlet"):
        loomlet.load(stored)
