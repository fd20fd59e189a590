"""Nothing is lost: resumed equals uninterrupted, and folders are safe."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import loomlet
from loomlet import LoomletError
from loomlet.training.loop import Trainer
from loomlet.training.run_folder import RunFolder
from loomlet.training.state import load_state


@pytest.fixture
def settings(tiny):
    noise = {"subword_dropout": 0.1, "reverse": 0.5}
    extras = {"loss.consistency": 0.5, "validation.every_steps": 7, "checkpoint.every_steps": 20}
    return tiny | extras | {f"augment.{key}": value for key, value in noise.items()}


def outcome(folder):
    lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return (folder / "model.safetensors").read_bytes(), [
        (x["step"], x["valid_loss"]) for x in lines if "valid_loss" in x
    ]


@pytest.mark.parametrize(
    ("number", "wait_for", "status"),
    [
        (signal.SIGINT, "model.safetensors", 130),
        (signal.SIGTERM, "model.safetensors", 130),
        (signal.SIGKILL, "checkpoint/state.safetensors", -signal.SIGKILL),
        (signal.SIGKILL, "checkpoint/request.json", -signal.SIGKILL),  # before the first checkpoint
    ],
)
def test_resumed_equals_uninterrupted(tmp_path, files, settings, number, wait_for, status):
    loomlet.train("translate", files, out=tmp_path / "whole", steps=150, settings=settings)
    out, options = tmp_path / "broken", [f"--set={key}={value}" for key, value in settings.items()]
    command = [
        sys.executable,
        "-m",
        "loomlet",
        "train",
        "translate",
        *files,
        "--out",
        out,
        "--steps=150",
        *options,
    ]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while not (out / wait_for).exists() and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(number)
    assert process.returncode == status
    assert not (out / "README.md").exists()
    loomlet.resume(out)
    assert outcome(out) == outcome(tmp_path / "whole")


@pytest.fixture
def interrupted(tmp_path, files, tiny, monkeypatch):
    """A run of three epochs, stopped after five steps."""
    step = Trainer.step

    def step_then_signal(trainer, done):
        if trainer.state.step == 4:
            os.kill(os.getpid(), signal.SIGTERM)
        return step(trainer, done)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", step_then_signal)
        loomlet.train("translate", files, out=tmp_path / "run", epochs=3, settings=tiny)
    return tmp_path / "run"


def test_an_interrupted_run_has_a_model_and_can_move(interrupted, tmp_path, files, tiny):
    moved = interrupted.rename(tmp_path / "moved")
    assert isinstance(loomlet.load(moved).translate("drei"), str)
    loomlet.resume(moved)
    loomlet.train("translate", files, out=tmp_path / "whole", epochs=3, settings=tiny)
    assert outcome(moved) == outcome(tmp_path / "whole")


def test_changed_data_is_noticed(interrupted, files):
    files[1].write_bytes(files[1].read_bytes().replace(b"e", b"a", 1))
    with pytest.raises(LoomletError, match=r"train\.en has changed"):
        loomlet.resume(interrupted)


def test_a_damaged_checkpoint_is_named_and_kept(interrupted):
    checkpoint = interrupted / "checkpoint/state.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    with pytest.raises(LoomletError, match=r"state\.safetensors is damaged"):
        loomlet.resume(interrupted)
    assert checkpoint.exists()


def test_a_new_budget(interrupted):
    loomlet.resume(interrupted, steps=9)
    finished = outcome(interrupted)
    loomlet.resume(interrupted)
    assert outcome(interrupted) == finished
    with pytest.raises(LoomletError, match="has done 9 steps"):
        loomlet.resume(interrupted, steps=8)
    loomlet.resume(interrupted, steps=30)
    assert [step for step, _ in outcome(interrupted)[1] if step in (9, 30)] == [9, 30]


def test_two_runs_cannot_share_a_folder(interrupted, command):
    with RunFolder(interrupted).reopened():
        assert "Another run is writing" in command("resume", interrupted, status=2)[1]


def test_training_never_overwrites(tmp_path, files):
    for out in tmp_path, files[0]:
        with pytest.raises(LoomletError, match=r"not empty|is a file"):
            loomlet.train("translate", files, out=out, steps=1)
    assert sorted(tmp_path.iterdir()) == files


def test_a_mistake_leaves_the_folder_free(tmp_path, files):
    files[1].write_text("one line\n")
    with pytest.raises(LoomletError, match=r"200 lines but .* has 1\."):
        loomlet.train("translate", files, out=tmp_path / "model", steps=1)
    assert not (tmp_path / "model").exists()


def test_a_diverged_model_is_never_saved(tmp_path, files, tiny):
    with pytest.raises(LoomletError, match="diverged"):
        loomlet.train("translate", files, out=tmp_path / "model", steps=50, settings=tiny | {"optimizer.rate": 1e30})
    assert not (tmp_path / "model/model.safetensors").exists()


def test_repeating_the_budget_changes_nothing(interrupted, tmp_path, files, tiny):
    (interrupted / "model.safetensors").unlink()  # the checkpoint has all the weights
    loomlet.resume(interrupted, epochs=3)
    loomlet.resume(interrupted, epochs=3)
    loomlet.train("translate", files, out=tmp_path / "whole", epochs=np.int64(3), settings=tiny)
    assert outcome(interrupted) == outcome(tmp_path / "whole")


def test_a_crash_while_scoring_loses_no_step(tmp_path, files, tiny, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Trainer, "conclude", lambda *_: 1 / 0)
        loomlet.train("translate", files, out=tmp_path / "run", steps=4, settings=tiny)
    monkeypatch.delattr(Trainer, "step")
    loomlet.resume(tmp_path / "run")
    assert [step for step, _ in outcome(tmp_path / "run")[1]] == [4]


def test_a_model_too_large_for_memory_is_refused(tmp_path, files):
    with pytest.raises(LoomletError, match="GB to train"):
        loomlet.train("translate", files, out=tmp_path / "model", steps=1, settings={"model.width": 256_000})


def test_a_model_without_its_checkpoint_is_not_trained_over(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "m")
    RunFolder(folder).checkpoint.unlink()
    with pytest.raises(LoomletError, match="would replace the model"):
        loomlet.resume(folder, steps=1)
    assert (folder / "model.safetensors").read_bytes() == (trained / "model.safetensors").read_bytes()


def test_a_run_stopped_within_its_first_save_starts_again(files, tiny, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("loomlet.training.run.save_checkpoint", lambda *_: sys.exit())
        loomlet.train("translate", files, out=tmp_path / "m", steps=2, settings=tiny)
    assert (tmp_path / "m/model.safetensors").exists()
    loomlet.resume(tmp_path / "m")
    assert RunFolder(tmp_path / "m").checkpoint.exists()
    files[0].unlink()
    with pytest.raises(LoomletError, match="Put it back there"):
        loomlet.resume(tmp_path / "m", steps=3)


@pytest.mark.parametrize("task", ["translate", "lm"])
def test_a_run_finds_its_data_after_both_have_moved(files, tiny, tmp_path, task):
    (tmp_path / "old/data").mkdir(parents=True)
    data = [shutil.copy(file, tmp_path / "old/data") for file in files]
    loomlet.train(task, data, out=tmp_path / "old/runs/m", steps=2, settings=tiny if task == "translate" else None)
    new = (tmp_path / "old").rename(tmp_path / "new")
    moved = new / "data" / files[0].name
    (new / "runs" / moved.name).write_text("Another file of that name.")
    loomlet.resume(new / "runs/m", steps=3)
    assert load_state(RunFolder(new / "runs/m").checkpoint).step == 3
    assert str(moved) in (new / "runs/m/recipe.yaml").read_text()


def test_a_preset_that_a_saved_recipe_would_override_is_refused(trained, tmp_path):
    with pytest.raises(LoomletError, match="--preset would not change it"):
        loomlet.train(trained / "recipe.yaml", preset="lstm", out=tmp_path / "out")


def test_a_named_budget_replaces_that_of_the_settings(files, tiny, tmp_path):
    loomlet.train("translate", files, steps=2, settings=tiny | {"budget.epochs": 9}, out=tmp_path / "out")
    assert load_state(tmp_path / "out/checkpoint/state.safetensors").step == 2
