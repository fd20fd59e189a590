"""The int8 product, and the kernels that only inference uses, against their plain twins."""

import random
from copy import replace

import pytest
import torch

from loomlet import ops
from loomlet.config.hardware import Hardware
from loomlet.ops.constants import ACTIVATIONS
from loomlet.ops.quantising import quantise, unpacked
from loomlet.runtime.choice import choose


@pytest.fixture(scope="module")
def int8():
    return choose(Hardware(device="cpu", precision="int8")).ready()


def layer_and_input(rows, inputs, outputs):
    """A few channels are a hundred times louder than the rest, or stand far from zero, as in real models."""
    spread, mean = torch.where(torch.rand(inputs) < 0.02, 100.0, 1.0), torch.randn(inputs) ** 5
    weight, bias = torch.randn(outputs, inputs) / spread / inputs**0.5, torch.randn(outputs)
    return weight, bias, quantise(weight, bias, mean, spread), torch.randn(rows, inputs) * spread + mean


@pytest.mark.parametrize("seed", range(24))
def test_the_product_equals_its_twin_whatever_the_batch_and_the_threads(int8, seed):
    torch.manual_seed(seed)
    rng, activation = random.Random(seed), [None, *ACTIVATIONS][seed % 6]
    rows, inputs, outputs = (rng.choice([rng.randint(1, 9), rng.randint(1, most)]) for most in (500, 3100, 700))
    *_, layer, x = layer_and_input(rows, inputs, outputs)
    expected = ops.linear(x, layer, None, activation=activation)
    for engine in int8, replace(int8, products="library"):
        results = []
        for threads, size in (1, rows), (2, rows), (3, rows), (4, rows), (2, 1 + rows // 7):
            with replace(engine, threads=threads).running():
                parts = [ops.linear(part, layer, None, fp32=True, activation=activation) for part in x.split(size)]
                results.append(torch.cat(parts))
        assert all(torch.equal(result, results[0]) for result in results)
        assert (results[0] - expected).norm() <= 1e-3 * expected.norm() + 1e-5  # a few inputs round the other way


def test_loud_channels_cost_little():
    torch.manual_seed(0)
    weight, bias, layer, x = layer_and_input(50, 768, 200)
    exact = torch.nn.functional.linear(x, weight, bias)
    assert (ops.linear(x, layer, None) - exact).norm() < 0.04 * (exact - exact.mean(0)).norm()


@pytest.mark.parametrize("channel", [0, 1, 2, 16, 17, 32, 63])
def test_the_largest_sums_do_not_overflow(int8, channel):
    """After the rotation every byte is as large as it can be, on both sides. The channel sets the pattern of signs."""
    x = torch.zeros(2, 4096)
    x[0, channel::64], x[1, channel::64] = 1, -1
    layer = quantise(x, None, torch.zeros(4096), torch.ones(4096))
    assert unpacked(layer, 0, 16)[:2].abs().min() >= 31
    torch.testing.assert_close(expected := ops.linear(x, layer, None), x @ x.T, rtol=0.02, atol=0)
    with int8.running():
        torch.testing.assert_close(ops.linear(x, layer, None, fp32=True), expected)


@pytest.mark.parametrize("size", [1, 15, 16, 33, 48, 1000])
def test_likelihoods(int8, size):
    torch.manual_seed(size)
    logits, labels = 5 * torch.randn(40, size) - 100, torch.randint(size, (40,))
    with int8.running():
        actual = ops.likelihoods(logits, labels)
    torch.testing.assert_close(actual, ops.likelihoods(logits, labels), atol=1e-4, rtol=0)


@pytest.mark.parametrize("size", [5, 48, 1001])
@pytest.mark.parametrize(("top_k", "top_p"), [(None, 1), (1, 1), (4, 1), (None, 0.7), (40, 0.9), (None, 1e-9)])
def test_sampling_equals_its_twin(int8, size, top_k, top_p):
    torch.manual_seed(size)
    logits, draws = 3 * torch.randn(300, size) - 50, torch.rand(300)
    logits[:, 0], draws[0] = -torch.inf, 0
    with int8.running():
        actual = ops.sample(logits, draws, 0.8, top_k, top_p)
    assert (actual != ops.sample(logits, draws, 0.8, top_k, top_p)).sum() <= 1  # a draw may fall on a boundary
    assert actual.min() > 0


def test_samples_follow_the_cut_distribution(either_path):
    logits, draws = torch.tensor([0.1, 0.4, 0.05, 0.3, 0.15]).log().repeat(1000, 1), (torch.arange(1000) + 0.5) / 1000
    assert ops.sample(logits, draws, 1, None, 1).bincount().tolist() == [100, 400, 50, 300, 150]
    assert ops.sample(logits, draws, 1, 2, 1).bincount().tolist() == [0, 571, 0, 429]
    assert ops.sample(logits, draws, 1, None, 0.75).bincount().tolist() == [0, 471, 0, 353, 176]
    assert ops.sample(logits, draws, 0.5, 2, 1).bincount().tolist() == [0, 640, 0, 360]
