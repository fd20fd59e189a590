"""The CUDA path. What is ours in it is checked on the CPU too, with stand-ins for what needs a GPU."""

from copy import replace
from functools import cache
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import loomlet
from loomlet import ops
from loomlet.config.model import ModelConfig
from loomlet.config.recipe import LossConfig
from loomlet.ops import cuda
from loomlet.packing import Ragged
from loomlet.runtime import graphs
from loomlet.tasks.learning import in_parts
from loomlet.tasks.pair_batches import PairBatch
from loomlet.tasks.translate import pair_loss

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
PLAIN, FUSED = ops.Engine(bf16=True), ops.Engine(bf16=True, path="cuda")


def batch_of(count):
    rng = np.random.default_rng(count)
    source, target = (Ragged.of([rng.integers(4, 23, n) for n in rng.integers(1, 9, count)]) for _ in range(2))
    return PairBatch(source, target.prepend(2), target.append(3))


def gradients(network, engine, step=1, pairs=3):
    network.to(engine.device).zero_grad()
    with engine.running(), ops.noise(step):
        pair_loss(network, batch_of(pairs), LossConfig(consistency=0.5), 1 / pairs).backward()
    return torch.cat([weight.grad.flatten().cpu() for weight in network.parameters()])


def assert_alike(found, expected):
    assert (found - expected).norm() < 0.05 * expected.norm()


def one_at_a_time(q, k, v, q_bounds, k_bounds, q_longest, k_longest, dropout, causal, _):
    assert (q_bounds.dtype, q_bounds.diff().max(), k_bounds.diff().max()) == (torch.int32, q_longest, k_longest)
    spans = zip(pairwise(q_bounds.tolist()), pairwise(k_bounds.tolist()), strict=True)
    parts = ([x.transpose(0, 1) for x in (q[a:b], k[c:d], v[c:d])] for (a, b), (c, d) in spans)
    return [torch.cat([F.scaled_dot_product_attention(*x, None, dropout, causal) for x in parts], 1).transpose(0, 1)]


def test_the_block_traces_whole_and_once_for_all_seeds_and_sizes(random_network, monkeypatch):
    traced = []

    def backend(graph, _):
        traced.append(graph)
        return graph.forward

    compiler = cache(lambda f: torch.compile(f, dynamic=False, fullgraph=True, backend=backend))
    monkeypatch.setattr(cuda, "compiler", compiler)
    monkeypatch.setattr(cuda, "flash", one_at_a_time)
    network, counts = random_network(activation_dropout=0.2, output_bias=True), []
    for step, pairs in (1, 3), (2, 20):
        assert_alike(gradients(network, FUSED, step, pairs), gradients(network, PLAIN, step, pairs))
        counts.append(len(traced))
    assert counts[0] == counts[1] >= 3


def test_padded_steps_decode_the_same(trained, pairs, monkeypatch):
    captured, sources = [], [source for source, _ in pairs[:11]]
    monkeypatch.setattr(graphs, "Recorder", lambda: SimpleNamespace(capture=lambda step: captured.append(step) or step))
    model = loomlet.load(trained, precision="fp32", device="cpu")
    expected, model.engine = model.translate(sources), ops.Engine(graphs=True)
    assert model.translate(sources) == expected
    assert captured


@needs_gpu
@pytest.mark.parametrize("settings", [{}, {"activation_dropout": 0.2}, {"heads": 2}])
def test_gradients_on_the_gpu_are_the_plain_ones(random_network, settings):
    network = random_network(**settings)
    assert_alike(gradients(network, replace(FUSED, device="cuda")), gradients(network, PLAIN))


@needs_gpu
def test_attention_dropout_on_the_gpu_follows_the_step(random_network):
    network = random_network(attention_dropout=0.5, dropout=0)
    first, again, other = (gradients(network, replace(FUSED, device="cuda"), step) for step in (1, 1, 2))
    assert (first - again).norm() < 0.1 * (first - other).norm()


@needs_gpu
def test_gpt2_on_the_gpu_keeps_its_logits(hub_model):
    name, choices = hub_model("distilbert/distilgpt2"), ["Paris", "London", "a city"]
    found, expected = (
        loomlet.load(name, **options).choose("The capital of France is", choices).log_probabilities
        for options in ({"device": "cuda"}, {"device": "cpu", "precision": "fp32"})
    )
    assert found == pytest.approx(expected, abs=0.2)


@needs_gpu
def test_graphs_on_the_gpu_decode_as_the_cpu_does(trained, pairs, tiny_checkpoint):
    sources, writer = [source for source, _ in pairs[:70]], tiny_checkpoint("gpt2", "lm")
    for folder, run in (
        (trained, lambda m: m.translate(sources)),
        (writer, lambda m: m.generate(sources, temperature=0)),
    ):
        assert run(loomlet.load(folder, device="cuda", precision="fp32")) == run(
            loomlet.load(folder, device="cpu", precision="fp32")
        )


@needs_gpu
def test_training_on_the_gpu(tmp_path, files, tiny):
    model = loomlet.train("translate", files, out=tmp_path / "m", steps=300, settings=tiny, device="cuda")
    assert loomlet.evaluate(model, files)["loss"] < 1.5


def test_a_batch_is_split_only_where_the_gpu_lacks_room():
    def passes(memory):
        with replace(FUSED, gpu_memory=memory).running():
            return len(in_parts([1024] * 8, int, ModelConfig(width=768, heads=12, layers=12)))

    assert (passes(80e9), passes(8e9)) == (1, 3)
