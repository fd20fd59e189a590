"""Ways of saving memory, and of stopping, that must not change the result."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import loomlet
from loomlet.tasks import learning
from loomlet.training.loop import Trainer
from loomlet.training.tuning import material

# With so large an eps a step follows the gradient's size, and not only its sign.
STEADY = {"optimizer": {"eps": 1.0, "rate": 0.1, "clip": None}, "schedule.warmup": 0, "batch.examples": 16}
NO_DROPOUT = {"model": {"dropout": 0, "attention_dropout": 0}, "head_dropout": 0}


def weights(model):
    return load_file(model.folder / "model.safetensors")


@pytest.mark.parametrize(("task", "family"), [("classify", "bert"), ("tag", "bert"), ("choose", "gpt2")])
def test_accumulated_and_split_equal_one_large_batch(tune, made, monkeypatch, task, family):
    def after(**batch):
        return weights(tune(task, made(task), family, steps=3, settings=STEADY | NO_DROPOUT | {"batch": batch}))

    whole = after(examples=16)
    torch.testing.assert_close(after(examples=4, accumulate=4), whole, atol=1e-5, rtol=0)
    assert any(not torch.allclose(x, whole[name], atol=1e-3) for name, x in after(examples=4).items())
    monkeypatch.setattr(learning, "memory", lambda: 8 * 20 * learning.ACTIVATION_BYTES * 64)  # room for 20 tokens
    torch.testing.assert_close(after(examples=16), whole, atol=1e-5, rtol=0)


def test_recomputed_equals_kept_with_dropout(tune, made):
    kept, recomputed = (
        weights(tune("classify", made("pair"), steps=3, settings=STEADY | {"batch.recompute": again}))
        for again in (False, True)
    )
    torch.testing.assert_close(recomputed, kept, atol=0, rtol=0)


def test_frozen_layers_do_not_move(tune, made, backbones):
    before = loomlet.load(backbones["bert"], precision="fp32").bundle.network.state_dict()
    after = weights(tune("classify", made("classify"), steps=3, settings={"optimizer.freeze_layers": 1}))
    moved = {name for name, x in after.items() if name in before and not torch.equal(x, before[name])}
    assert moved == {name for name in after if name.startswith("stack.blocks.1.")}


def test_resumed_equals_uninterrupted(tune, recipe, monkeypatch, tmp_path):
    path, step = recipe(topic="classify", names="tag", order="rank"), Trainer.step
    options = {"steps": 30, "precision": "auto", "settings": {"checkpoint.every_steps": 10}}
    whole = tune(path, None, **options)

    def failing(trainer, done):
        if trainer.state.step == 14:
            raise KeyboardInterrupt
        return step(trainer, done)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", failing)
        tune(path, None, **options)
    loomlet.resume(broken := tmp_path / "model-1")
    for name in "model.safetensors", "config.json":
        assert (broken / name).read_bytes() == (whole.folder / name).read_bytes()


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_resume_makes_a_finished_runs_lost_weights_again(tune, made, damage):
    folder = tune("classify", made("classify"), steps=6).folder
    before = [(folder / name).read_bytes() for name in ("model.safetensors", "config.json")]
    damage(folder / "model.safetensors")
    loomlet.resume(folder)
    assert [(folder / name).read_bytes() for name in ("model.safetensors", "config.json")] == before


def test_going_on_with_the_same_data_holds_out_the_same_rows(tune, made, monkeypatch):
    held, data, split = [], made("classify"), material.hold_out
    monkeypatch.setattr(material, "hold_out", lambda *given: held.append(split(*given)[1]) or split(*given))
    model = tune("classify", data, steps=1, seed=3).folder
    for seed in 4, 5:
        model = tune("classify", data, model, steps=1, seed=seed).folder
    tune("classify", data, steps=1, seed=4)
    assert held[0] == held[1] == held[2] != held[3]


def test_holding_out_rows_that_the_starting_model_learnt_is_pointed_out(tune, made, capsys):
    data = made("classify")
    tune("classify", data, tune("classify", data, steps=1, valid=data).folder, steps=1)
    assert "now held out" in capsys.readouterr().err
