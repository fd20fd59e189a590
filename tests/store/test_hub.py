"""Names on the hub, against a stand-in that fills a cache as the hub's client does."""

import json
import shutil
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
import pytest
import transformers

from loomlet import LoomletError
from loomlet.store.opening import open_model


class Hub:
    def __init__(self, repository, cache):
        self.repository, self.requests = repository, 0
        self.snapshot = cache / "models--acme--tiny/snapshots/abc"

    def files(self, name):
        self.requests += 1
        if name != "acme/tiny":
            raise OSError("404")
        return [path.relative_to(self.repository).as_posix() for path in self.repository.rglob("*.*")]

    def model_info(self, name, timeout):
        return huggingface_hub.ModelInfo(id=name, siblings=[{"rfilename": file} for file in self.files(name)])

    def snapshot_download(self, name, allow_patterns):
        files = {self.snapshot.parents[1] / "refs/main": b"abc"}
        for file in self.files(name):
            if any(fnmatch(file, pattern) for pattern in allow_patterns):
                files[self.snapshot / file] = (self.repository / file).read_bytes()
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return str(self.snapshot)

    def fetched(self):
        return {path.relative_to(self.snapshot).as_posix() for path in self.snapshot.rglob("*.*")}


@pytest.fixture
def hub(tiny_checkpoint, tmp_path, monkeypatch):
    hub = Hub(tiny_checkpoint("bert"), tmp_path / "cache")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    for name in "model_info", "snapshot_download":
        monkeypatch.setattr(huggingface_hub, name, getattr(hub, name))
    monkeypatch.chdir(tmp_path)
    return hub


def test_only_the_needed_files_are_fetched_and_only_once(hub):
    (hub.repository / "onnx").mkdir()
    for name in "pytorch_model.bin", "tf_model.h5", "onnx/config.json", "onnx/model.onnx", "vocab.txt", "code.py":
        (hub.repository / name).touch()
    open_model("acme/tiny")
    assert hub.fetched() == {"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    hub.requests = 0
    open_model("acme/tiny").weights()
    assert hub.requests == 0


def test_an_interrupted_download_is_finished(hub):
    transformers.BertModel.from_pretrained(hub.repository).save_pretrained("sharded", max_shard_size="30KB")
    (hub.repository / "model.safetensors").unlink()
    shutil.copytree("sharded", hub.repository, dirs_exist_ok=True)
    open_model("acme/tiny").files[-1].unlink()
    open_model("acme/tiny").weights()


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub):
    (hub.repository / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(LoomletError, match="llama"):
        open_model("acme/tiny")
    assert "model.safetensors" not in hub.fetched()


def test_an_unknown_name_is_a_clear_error(hub):
    with pytest.raises(LoomletError, match="acme/tinny is not a model folder, and could not be fetched"):
        open_model("acme/tinny")


@pytest.mark.parametrize("name", ["./model", "/no/model", "~/no-model", "a/b/c", "runs/typo", "a b", "", Path("model")])
def test_a_path_is_not_looked_for_on_the_hub(hub, name):
    Path("runs").mkdir()
    with pytest.raises(LoomletError, match="not a model folder"):
        open_model(name)
    assert hub.requests == 0


def test_pooling_settings_that_another_library_left_out_are_fetched(hub, capsys):
    modules = [{"type": kind, "path": path} for kind, path in (("Transformer", ""), ("Pooling", "1_Pooling"))]
    (hub.repository / "1_Pooling").mkdir()
    (hub.repository / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    (hub.repository / "modules.json").write_text(json.dumps(modules))
    hub.snapshot_download("acme/tiny", ["config.json", "model.safetensors", "tokenizer*"])
    hub.repository.rename(away := hub.repository.with_suffix(".away"))
    open_model("acme/tiny")
    assert "give --pooling" in capsys.readouterr().err
    away.rename(hub.repository)
    assert open_model("acme/tiny").bundle.config.embedding.pooling == "first"
