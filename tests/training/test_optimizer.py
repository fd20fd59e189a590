import copy
import math

import pytest
import torch
from torch import nn

from loomlet.config.recipe import OptimizerConfig, ScheduleConfig
from loomlet.errors import LoomletError
from loomlet.models.layers import Linear
from loomlet.models.module import Module
from loomlet.training.optimizer import Optimizer
from loomlet.training.presets import check_settings
from loomlet.training.schedule import learning_rate


@pytest.fixture
def network():
    torch.manual_seed(0)
    layers = Module()
    layers.body, layers.head = Linear(40, 12), Linear(12, 30)
    for weight in layers.to("cpu").parameters():
        nn.init.normal_(weight)
    return layers


def give_gradients(seed, *networks):
    for network in networks:
        torch.manual_seed(seed)
        for weight in network.parameters():
            weight.grad = torch.randn_like(weight)


@pytest.mark.parametrize("name", ["adam", "adamw", "adamax", "muon"])
def test_optimizers_equal_pytorchs(either_path, network, name):
    theirs, start = copy.deepcopy(network), copy.deepcopy(network)
    matrices, vectors = ([w for w in theirs.parameters() if w.dim() == dim] for dim in (2, 1))
    kind = {"adam": torch.optim.Adam, "adamax": torch.optim.Adamax}.get(name, torch.optim.AdamW)
    options = {"lr": 0.01, "betas": (0.9, 0.98), "eps": 1e-9}
    references = [kind(vectors, weight_decay=0, **options), kind(matrices, weight_decay=0.1, **options)]
    if name == "muon":
        references[1] = torch.optim.Muon(matrices, 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    ours = Optimizer(network, OptimizerConfig(name=name, weight_decay=0.1, clip=5))
    for step in range(6):
        give_gradients(step, network, theirs)
        nn.utils.clip_grad_norm_(theirs.parameters(), 5)
        assert ours.step(0.01)
        for reference in references:
            reference.step()
    for actual, expected, first in zip(network.parameters(), theirs.parameters(), start.parameters(), strict=True):
        assert (actual - expected).norm() < (0.03 if name == "muon" else 1e-3) * (
            expected - first
        ).norm()  # theirs is bf16


def test_idle_and_frozen_parameters_stay_as_they_are(either_path, network):
    optimizer = Optimizer(network, OptimizerConfig(name="adamw", weight_decay=0.5, freeze=("body.bias",)))
    give_gradients(0, network)
    optimizer.step(0.1)
    before = copy.deepcopy(network.state_dict())
    give_gradients(1, network.body)
    optimizer.step(0.1)
    assert [name for name, x in network.state_dict().items() if not x.equal(before[name])] == ["body.weight"]
    with pytest.raises(LoomletError, match="no parameter starts with 'tail'"):
        Optimizer(network, OptimizerConfig(freeze=("tail",)))


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_gradient_that_is_not_finite_changes_nothing(either_path, network, bad):
    optimizer, before = Optimizer(network, OptimizerConfig()), copy.deepcopy(network.state_dict())
    give_gradients(0, network)
    network.head.bias.grad[-1] = bad
    assert not optimizer.step(0.1)
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)


def test_the_average_trails_the_weights(either_path, network):
    optimizer, expected = Optimizer(network, OptimizerConfig(average=0.5)), 0
    for step in range(1, 7):
        give_gradients(step, network)
        optimizer.step(0.1)
        expected += (network.body.weight.detach() - expected) * min(1, 2 / step)
    with optimizer.using(optimizer.average):
        torch.testing.assert_close(network.body.weight.data, expected)
    assert not network.body.weight.allclose(expected, atol=0.01)


@pytest.mark.parametrize(
    ("preset", "step", "rate"),
    [("base", 1, 1.746928e-7), ("base", 4000, 6.987712e-4), ("base", 100_000, 1.397542e-4),
     ("classic", 907, 8.016823e-5), ("classic", 18_140, 6.562607e-4)],
)  # fmt: skip
def test_the_papers_schedule(preset, step, rate):
    recipe = check_settings({"task": "translate", "preset": preset})
    assert learning_rate(recipe.schedule, recipe.optimizer.rate, step, 0.5, 0.1) == pytest.approx(rate)


@pytest.mark.parametrize(
    ("name", "rates"),
    [("linear", [1, 0.75, 0.25, 0]), ("cosine", [1, 0.8536, 0.1464, 0]), ("trapezoid", [1, 1, 0.5, 0])],
)
def test_decay_runs_from_the_end_of_warm_up_to_the_end_of_the_budget(name, rates):
    config = ScheduleConfig(name=name, warmup=10, decay=0.5)
    assert learning_rate(config, 1, 5, 0.1, 0.1) == 0.5
    assert [learning_rate(config, 1, 11, done, 0.2) for done in (0.2, 0.4, 0.8, 1)] == pytest.approx(rates, abs=1e-4)
