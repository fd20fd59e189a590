import functools
import hashlib
import inspect
import json
import multiprocessing
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
import sacrebleu

import loomlet
from loomlet import LoomletError


@pytest.mark.parametrize("name", ["train", "resume", "load", "evaluate", "export"])
def test_a_notebook_can_show_each_signature(name):
    assert inspect.signature(getattr(loomlet, name)).parameters


@pytest.fixture(scope="module")
def model(trained):
    return loomlet.load(trained)


@pytest.fixture(scope="module")
def sources(pairs):
    return [source for source, _ in pairs[:100]]


def test_the_model_translates_unseen_sentences(model, pairs, sources, write_pairs, tmp_path):
    scores = loomlet.evaluate(model, write_pairs(tmp_path, pairs[:100]), examples=2)
    references = [[target for _, target in pairs[:100]]]
    assert scores["bleu"] == sacrebleu.corpus_bleu(model.translate(sources), references).score > 60
    assert scores["examples"] == 100
    assert scores["best"][0]["output"] == scores["best"][0]["reference"]
    assert scores["worst"][0]["chrf"] <= scores["worst"][1]["chrf"] <= scores["chrf"]


def test_one_output_for_each_input(model, sources):
    outputs = model.translate(["", sources[0], " \u00a0", f"{sources[1]}\n{sources[2]}", "\x00"])
    assert outputs == ["", model.translate(sources[0]), " \u00a0", "\n".join(model.translate(sources[1:3])), "\x00"]
    assert model.translate([]) == []
    with pytest.raises(LoomletError, match="not None"):
        model.translate([None])


def test_a_text_past_the_models_length_is_translated_to_its_end(model, sources):
    long = " ".join(sources * 3)
    assert len(model.bundle.source.encode([long])[0]) > 2 * model.bundle.config.model.max_positions
    assert model.translate(long, beam=1) != model.translate(long[: len(long) * 3 // 4], beam=1)


def test_batch_and_threads_do_not_change_a_translation(trained, model, sources):
    together = model.translations(sources[:30])
    assert [model.translations(source)[0] for source in sources[:30]] == together
    assert loomlet.load(trained, threads=1).translations(sources[:30]) == together


@pytest.mark.filterwarnings("ignore:.*fork")
def test_several_threads_and_a_forked_child(model, sources):
    expected = model.translate(sources)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.translate, [sources] * 4)) == [expected] * 4
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=lambda: results.put(model.translate(sources)), daemon=True).start()
    assert results.get(timeout=120) == expected


def test_a_used_model_works_in_a_new_process_elsewhere(trained, sources, monkeypatch, tmp_path):
    monkeypatch.chdir(trained.parent)
    model = loomlet.load(trained.name, threads=1)
    expected = model.translate(sources)
    monkeypatch.chdir(tmp_path)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(model.translate, [sources]) == expected


def test_settings_may_list_things_in_any_collection(files, tiny, tmp_path):
    frozen = {"optimizer.freeze": {"decoder": 1}.keys()}
    loomlet.train("translate", files, out=tmp_path / "m", steps=1, settings=tiny | frozen)
    assert re.search(r"freeze:\W+decoder", (tmp_path / "m/recipe.yaml").read_text())


def test_a_run_leaves_a_whole_folder(trained):
    names = {
        "model.safetensors",
        "config.json",
        "tokenizer.json",
        "recipe.yaml",
        "metrics.jsonl",
        "curves.png",
    }
    assert {path.name for path in trained.iterdir()} == names | {"README.md", "checkpoint"}
    lines = [json.loads(line) for line in (trained / "metrics.jsonl").read_text().splitlines()]
    assert lines[0].keys() == {"step", "epoch", "seconds", "loss", "learning_rate"}
    assert lines[-1]["valid_loss"] < lines[0]["loss"] / 10


def test_the_saved_recipe_repeats_the_run(tmp_path, files, tiny):
    loomlet.train("translate", files, out=tmp_path / "a", steps=5, seed=3, settings=tiny)
    loomlet.train(tmp_path / "a/recipe.yaml", out=tmp_path / "b")
    loomlet.train(tmp_path / "a/recipe.yaml", out=tmp_path / "c", seed=4)
    a, b, c = ((tmp_path / name / "model.safetensors").read_bytes() for name in "abc")
    assert a == b != c


def test_a_data_frame_and_remembered_columns(tmp_path, pairs, tiny):
    frame = pd.DataFrame([(en, "a note", de) for de, en in pairs[:200]], columns=["en-US", "note", "de"])
    model = loomlet.train("translate", frame, source="de", target="en", out=tmp_path / "m", steps=2, settings=tiny)
    frame[:1].to_csv(tmp_path / "test.csv", index=False)
    for data in frame[:1], tmp_path / "test.csv":
        case = loomlet.evaluate(model, data, examples=1)["best"][0]
        assert (case["input"], case["reference"]) == pairs[0]
    loomlet.resume(tmp_path / "m", steps=3)


def test_the_classic_recipe_takes_local_files(tmp_path, files):
    model = loomlet.train("multi30k-classic", files, out=tmp_path / "m", epochs=1)
    assert model.bundle.source.tokenizer.token_to_id("Uhr")
    assert not model.bundle.target.tokenizer.token_to_id("Uhr")
    assert json.loads((tmp_path / "m/metrics.jsonl").read_text().splitlines()[-1])["step"] == 6  # 190 pairs, by 32


def test_a_recipe_downloads_its_data(tmp_path, files, tiny, monkeypatch):
    monkeypatch.setattr("loomlet.data.download.cache_folder", lambda: tmp_path / "cache")
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    data = [{"url": f"{address}/{x.name}", "sha256": hashlib.sha256(x.read_bytes()).hexdigest()} for x in files]

    def train(**change):
        settings = tiny | {"data": [data[0], data[1] | change]}
        return loomlet.train("translate", out=tmp_path / "m", steps=1, settings=settings)

    with server:
        with pytest.raises(LoomletError, match="404"):
            train(url=f"{address}/gone")
        with pytest.raises(LoomletError, match="SHA-256"):
            train(sha256="0" * 64)
        assert train().bundle.target.tokenizer.token_to_id(" the")
        server.shutdown()


def test_validation_pairs_that_are_trained_on_are_pointed_out(files, tmp_path, tiny, capsys):
    loomlet.train("translate", files, valid=files, out=tmp_path / "model", steps=1, settings=tiny)
    assert "also trained on" in capsys.readouterr().err
