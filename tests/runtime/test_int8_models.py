"""Whole models in int8: near fp32, the same in any batch and when replayed, and cached safely."""

import gzip
import random
import shutil
from copy import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import loomlet
from loomlet import ops
from loomlet.config.hardware import Hardware
from loomlet.runtime import calibration, choice, weights
from loomlet.runtime.reading import Reading, read
from loomlet.runtime.replay import Replayed

DATA = Path(__file__).parents[3] / "shared/data"


def outputs(model, readings, head):
    with model.engine.running():
        return read(model.bundle.network, readings, head, lambda _, x: torch.tensor(x))


def random_readings(count, seed=0):
    rng = random.Random(seed)
    sequences = (rng.choices(range(5, 200), k=rng.randint(1, 64)) for _ in range(count))
    return [
        Reading(ids, rng.choices([0, 1], k=len(ids)), rng.choice([None, [0], [len(ids) - 1, 0]])) for ids in sequences
    ]


@pytest.mark.parametrize(
    ("family", "head"), [("gpt2", "lm"), ("openai-gpt", None), ("bert", "classify"), ("roberta", "masked_lm")]
)
def test_near_fp32_and_the_same_in_any_batch(tiny_checkpoint, family, head, monkeypatch):
    folder, readings = tiny_checkpoint(family, head), random_readings(200)
    model = loomlet.load(folder, device="cpu", threads=2)
    together = torch.cat(outputs(model, readings, head))
    exact = torch.cat(outputs(loomlet.load(folder, device="cpu", precision="fp32"), readings, head))
    assert (together.log_softmax(1) - exact.log_softmax(1)).norm() < 0.05 * (exact - exact.mean(1, keepdim=True)).norm()

    model.engine = replace(model.engine, threads=3)
    alone = torch.cat([outputs(model, [reading], head)[0] for reading in readings[:20]])
    assert torch.equal(alone, together[: len(alone)])
    monkeypatch.setattr(Replayed, "__call__", lambda self, *inputs: self.function(*inputs))
    assert torch.equal(torch.cat(outputs(model, readings[:20], head)), alone)


def test_a_translation_is_the_same_in_any_batch(trained, pairs):
    sources = [source for source, _ in pairs[:400]]
    together = loomlet.load(trained, device="cpu", threads=2).translations(sources)
    model = loomlet.load(trained, device="cpu", threads=1)
    assert [model.translations(source)[0] for source in sources[:30]] == together[:30]


def test_a_replay_keeps_an_array_that_its_function_made():
    """As a stack does for segments that nobody gave."""
    table = np.arange(32, dtype=np.float32).reshape(2, 16)
    replayed = Replayed(lambda ids: ops.embed(np.ones_like(ids)[:], table), "T")
    with choice.choose(Hardware(device="cpu")).ready().running():
        replayed(np.arange(3))
        _in_freed_memory = [np.full_like(replayed.buffers[0], 0) for _ in range(20)]
        assert (replayed(np.arange(3)) == table[1]).all()


def test_marian_translates_as_transformers_does(tiny_checkpoint, pairs):
    folder, sources = tiny_checkpoint("marian", "translate"), [source for source, _ in pairs[:4]]
    tokenizer, oracle = (kind.from_pretrained(folder) for kind in (AutoTokenizer, AutoModelForSeq2SeqLM))
    options = {"max_new_tokens": 6, "min_new_tokens": 6, "num_beams": 1, "forced_eos_token_id": None}
    found = oracle.generate(
        **tokenizer(sources, padding=True, return_tensors="pt"), bad_words_ids=[[tokenizer.pad_token_id]], **options
    )
    exact, int8 = (
        loomlet.load(folder, device="cpu", precision=precision).translations(
            sources, beam=1, min_tokens=6, max_tokens=6
        )
        for precision in ("fp32", "int8")
    )
    assert [each.text for each in exact] == tokenizer.batch_decode(found, skip_special_tokens=True)
    assert [each.confidence for each in int8] == pytest.approx([each.confidence for each in exact], rel=0.1)


def test_the_library_product_runs_a_model(tiny_checkpoint, monkeypatch):
    folder, readings = tiny_checkpoint("bert", "tag"), random_readings(6)
    expected = torch.cat(outputs(loomlet.load(folder, device="cpu"), readings, "tag"))
    monkeypatch.setattr(choice, "_products", lambda *_: ("library", ""))
    model = loomlet.load(folder, device="cpu")
    assert not model.engine.replays
    torch.testing.assert_close(torch.cat(outputs(model, readings, "tag")), expected, atol=0.05, rtol=0)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "cache_folder", lambda: tmp_path)
    return tmp_path / "int8"


def first_logits(folder):
    return outputs(loomlet.load(folder, device="cpu"), [Reading([7, 8, 9])], "tag")[0]


def test_weights_are_prepared_once_and_again_when_they_change(tiny_checkpoint, cache, monkeypatch):
    folder = tiny_checkpoint("bert", "tag")
    before = first_logits(folder)
    with monkeypatch.context() as patch:
        patch.setattr(calibration, "in_int8", None)
        assert torch.equal(first_logits(folder), before)
    tensors = {name: x.clone() for name, x in load_file(folder / "model.safetensors").items()}
    save_file(tensors | {"classifier.bias": tensors["classifier.bias"] + 1}, folder / "model.safetensors")
    torch.testing.assert_close(first_logits(folder), before + 1)
    assert len(list(cache.glob("*.arrays"))) == 1

    shutil.rmtree(folder)
    first_logits(tiny_checkpoint("bert", "tag"))
    assert len(list(cache.glob("*.arrays"))) == 1  # the deleted model's went


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_cut_cache_file_is_made_again(tiny_checkpoint, cache, kept):
    folder = tiny_checkpoint("bert", "tag")
    before, (path,) = first_logits(folder), cache.glob("*.arrays")
    whole = path.read_bytes()
    path.unlink()
    path.write_bytes(whole[: int(len(whole) * kept)])
    assert torch.equal(first_logits(folder), before)
    assert path.stat().st_size == len(whole)


def test_a_cache_that_cannot_be_written_costs_only_time(tiny_checkpoint, cache, capsys):
    cache.write_text("in the way")
    assert first_logits(tiny_checkpoint("bert", "tag")).isfinite().all()
    assert "each start prepares them" in capsys.readouterr().err


def test_int8_is_refused_for_training(files, tmp_path):
    with pytest.raises(loomlet.LoomletError, match="int8 is for running"):
        loomlet.train("translate", files, out=tmp_path / "model", steps=1, precision="int8")


@pytest.mark.skipif(not (DATA / "wikitext2_raw").is_dir(), reason="needs WikiText-2")
def test_a_real_gpt2_keeps_its_perplexity(hub_model, tmp_path):
    name, path = hub_model("distilbert/distilgpt2"), tmp_path / "text.txt"
    path.write_bytes(
        b"".join(gzip.decompress((DATA / "wikitext2_raw/wiki.valid.raw.gz").read_bytes()).splitlines(True)[:20])
    )
    int8, fp32 = (loomlet.evaluate(loomlet.load(name, device="cpu", precision=p), path) for p in ("int8", "fp32"))
    assert int8["perplexity"] == pytest.approx(fp32["perplexity"], rel=0.01)
