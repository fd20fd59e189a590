"""MT-DNN: several heads on one encoder."""

import json

import pytest
import torch
from torch import nn

import loomlet
from loomlet import LoomletError
from loomlet.config.heads import HeadConfig
from loomlet.config.model import ModelConfig
from loomlet.models.answer_network import AnswerNetwork
from loomlet.models.single import SingleStack
from loomlet.training.loop import Trainer


def test_all_kinds_learn_together(tune, recipe, made):
    tasks = {"type": "classify", "entails": "pair", "names": "tag", "spans": "answer", "order": "rank"}
    model = tune(recipe("mt-dnn", **tasks), None, epochs=12, settings={"optimizer.rate": 0.01})
    assert model.head("entails").config.reader == "san"
    assert "name: adamax" in (model.folder / "recipe.yaml").read_text()
    for name, key in zip(tasks, ["accuracy", "accuracy", "f1", "f1", "map"], strict=True):
        assert loomlet.evaluate(model.folder, made(tasks[name], 40, seed=1), task=name)[key] > 85


def test_a_step_moves_one_head_and_an_epoch_sees_every_example(tune, recipe, monkeypatch):
    step, moved = Trainer.step, []

    def watched(trainer, done):
        before = {name: x.clone() for name, x in trainer.network.state_dict().items() if name.startswith("heads.")}
        result = step(trainer, done)
        after = trainer.network.state_dict()
        moved.append("".join({name.split(".")[1] for name, x in before.items() if not torch.equal(x, after[name])}))
        return result

    monkeypatch.setattr(Trainer, "step", watched)
    tune(recipe(a="classify", b="similarity"), None, epochs=1, settings={"batch.examples": 32})
    assert sorted(moved) == ["a"] * 8 + ["b"] * 8
    assert moved not in (sorted(moved), sorted(moved, reverse=True))


def test_several_heads_encode_a_text_once(tune, recipe, monkeypatch, command):
    model, texts = tune(recipe(topic="classify", names="tag"), None, steps=60), ["it is ten", "two on the"]
    apart = {name: model.predict(texts, task=name) for name in ("topic", "names")}
    decode, passes = SingleStack.decode, []
    monkeypatch.setattr(SingleStack, "decode", lambda *args: passes.append(1) or decode(*args))
    together = model.predict(texts, task=["topic", "names"])
    assert len(passes) == 1
    for name, results in apart.items():
        assert [row[name].prediction for row in together] == [each.prediction for each in results]
        assert [row[name].confidence for row in together] == pytest.approx([x.confidence for x in results], abs=1e-4)
    printed, _ = command("predict", model.folder, "--task", "names", "--task", "topic", "--json", stdin=b"it is ten\n")
    assert json.loads(printed)["topic"]["prediction"] == apart["topic"][0].prediction


def test_a_stored_model_continues_a_task_or_starts_one(tune, recipe, made):
    first, test = tune(recipe(topic="classify", names="tag"), None, steps=200), made("classify", 60, seed=1)
    barely = {"steps": 1, "settings": {"optimizer.rate": 1e-9}}
    for name in "topic", None:
        assert loomlet.evaluate(tune("classify", test, first.folder, name=name, **barely), test)["accuracy"] > 95
    fresh = tune("classify", test, first.folder, name="other", **barely)
    assert list(fresh.heads) == ["other"]
    assert fresh.predict("it is ten").confidence < 0.9 < first.predict("it is ten").confidence


def test_the_answer_network_follows_the_paper():
    torch.manual_seed(0)
    san = AnswerNetwork(ModelConfig(width=8, heads=1), HeadConfig(kind="classify", labels=("a", "b", "c")))
    for weight in san.to("cpu").parameters():
        nn.init.normal_(weight, std=0.4)
    cell, states, places = nn.GRUCell(8, 8), torch.randn(9, 8), torch.arange(9)[None]
    cell.weight_ih, cell.bias_ih, cell.weight_hh, cell.bias_hh = (
        *san.from_input.parameters(),
        *san.from_state.parameters(),
    )
    premise, hypothesis, total = states[:3], states[3:7], 0  # and two places of padding
    state = san.summary(hypothesis)[:, 0].softmax(0) @ hypothesis
    for _ in range(5):
        x = (premise @ san.query(state)).softmax(0) @ premise
        total += san.out(torch.cat([x, state, (x - state).abs(), x * state])).softmax(0)
        state = cell(x, state)
    torch.testing.assert_close(san(states[None], places < 3, (places >= 3) & (places < 7))[0].exp(), total / 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: mt-dnn", "There is no task"),
        ("tasks: {a: {data: x.csv}}", "what kind of task a is"),
        ("tasks: {a: {task: tag}}", "a has no `data`"),
        ("tasks: {a: {task: tag, data: x, lable: 2}}", "no setting tasks.a.lable"),
        ("tasks: {../a: {task: tag, data: x}}", "up to 60 letters"),
        ("{label: y, tasks: {a: {task: tag, data: x}}}", "`label` belongs inside"),
    ],
)
def test_mistakes_in_a_recipe(tmp_path, text, message):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(LoomletError, match=message):
        loomlet.train(tmp_path / "r.yaml", out=tmp_path / "m")
    assert not (tmp_path / "m").exists()
