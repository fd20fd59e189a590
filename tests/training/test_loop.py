"""The loop by itself, on a toy regression task."""

import itertools
import math
from copy import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from loomlet.config.recipe import Recipe
from loomlet.config.schema import merge
from loomlet.data.batching import Batcher
from loomlet.errors import LoomletError
from loomlet.training import loop
from loomlet.training.loop import Trainer
from loomlet.training.state import State


class Regression:
    """Example i is 1 + i % 5 tokens."""

    main_score, validation_tokens = "score", 1

    def __init__(self, network, head, count, recipe):
        self.body, self.head, self.seen = network["body"], network[head], []
        self.x = torch.randn(count, 4, generator=torch.Generator().manual_seed(count))
        self.batcher = Batcher(count, lambda examples: 1 + examples % 5, recipe.batch, recipe.seed)

    def batches(self, examples, progress, rng):
        self.seen += examples.tolist()
        x = self.x[np.repeat(examples, 1 + examples % 5)]
        return [SimpleNamespace(x=x, tokens=len(x), predictions=len(x))]

    def loss(self, batch, scale):
        return (self.head(self.body(batch.x))[:, 0] - batch.x.sum(1)).square().sum() * scale

    @torch.no_grad()
    def validation_loss(self):
        return float(self.loss(SimpleNamespace(x=self.x), 1 / len(self.x)))

    def scores(self, deadline, examples=None):
        return {"score": -self.validation_loss(), "examples": len(self.x)}


def make_trainer(settings, counts=(64,), deadline=math.inf):
    defaults = {
        "task": "translate",
        "batch.examples": 8,
        "schedule.warmup": 0,
        "optimizer": {"rate": 0.05, "eps": 1},
    }
    recipe = Recipe.checked(merge(defaults, settings))
    torch.manual_seed(0)
    network = nn.ModuleDict({"body": nn.Linear(4, 4)} | {f"head{count}": nn.Linear(4, 1) for count in counts})
    tasks = {f"head{count}": Regression(network, f"head{count}", count, recipe) for count in counts}
    trainer = Trainer(network, tasks, State(recipe=recipe))
    trainer.deadline = deadline
    return trainer


def run(trainer):
    history = []
    trainer.run(lambda: None, history.append, lambda: False)
    return history


def weights_after(settings):
    trainer = make_trainer(settings | {"budget.steps": 10})
    run(trainer)
    return trainer.network.state_dict()


def test_a_rehearsal_changes_nothing():
    (trainer := make_trainer({"budget.steps": 10})).rehearse()
    assert trainer.tasks["head64"].seen
    run(trainer)
    torch.testing.assert_close(trainer.network.state_dict(), weights_after({}), atol=0, rtol=0)


def test_accumulation_weights_batches_by_their_tokens():
    torch.testing.assert_close(weights_after({"batch.accumulate": 4}), weights_after({"batch.examples": 32}))


def test_named_tasks_share_an_epoch_and_train_only_their_own_heads():
    trainer = make_trainer({"budget.epochs": 2}, counts=(16, 80))
    run(trainer)
    assert [sorted(task.seen) for task in trainer.tasks.values()] == [sorted([*range(n)] * 2) for n in (16, 80)]
    assert [trainer.state.updates[f"{name}.weight"] for name in ("head16", "head80", "body")] == [4, 20, 24]


def test_tasks_with_unlike_batches_are_spread_evenly():
    trainer, turns = make_trainer({"budget.epochs": 1}, counts=(400, 1600)), []
    small, choose = trainer.tasks["head400"], trainer.next_task
    small.batcher.config = replace(small.batcher.config, examples=2)
    trainer.next_task = lambda: turns.append(choose()) or turns[-1]
    run(trainer)
    assert turns[:200].count("head400") == pytest.approx(100, abs=15)


@pytest.mark.parametrize(("last_score", "kept"), [(0, 2), (2, 5)])
def test_early_stopping_keeps_the_best_model(last_score, kept):
    trainer = make_trainer({"budget.steps": 99, "validation": {"every_steps": 1, "patience": 3}})
    task, losses, scores, weights = (
        trainer.tasks["head64"],
        iter([5, 3, 4, 3, 6, 6]),
        iter([last_score, 1]),
        [],
    )
    task.validation_loss = lambda: weights.append(task.head.weight.clone()) or next(losses)
    task.scores = lambda *_: {"score": next(scores), "examples": 1}
    run(trainer)
    trainer.conclude(lambda _: None)
    assert (trainer.state.step, trainer.state.best_step) == (5, kept)
    assert trainer.model_weights()["head64.weight"].equal(weights[kept - 1])


def test_a_bad_step_is_skipped_and_a_run_of_them_is_an_error():
    trainer = make_trainer({"budget.steps": 99})
    task = trainer.tasks["head64"]
    factors, loss = itertools.chain([1, math.nan, 1], itertools.repeat(math.inf)), task.loss
    task.loss = lambda batch, scale: loss(batch, scale) * next(factors)
    task.validation_tokens = 10**6
    with pytest.raises(LoomletError, match="diverged at step 13"):
        run(trainer)
    assert set(trainer.state.updates.values()) == {2}
    assert all(weight.isfinite().all() for weight in trainer.model_weights().values())


def test_a_budget_in_minutes_follows_the_clock(monkeypatch):
    ticks = itertools.count(0, 0.05)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    trainer = make_trainer({"budget.minutes": 1, "schedule.name": "linear"}, deadline=60)
    rates = [line["learning_rate"] for line in run(trainer) if "loss" in line]
    assert 59 < next(ticks) <= 60.2
    assert rates[len(rates) // 2] == pytest.approx(0.025, abs=0.002)
    assert rates[-1] < 0.001
