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
from loomlet.config.heads import StackConfig
from loomlet.config.model import ModelConfig
from loomlet.config.recipe import LossConfig
from loomlet.models.first_weights import initialise
from loomlet.models.single import SingleStack
from loomlet.ops import cuda
from loomlet.packing import Ragged
from loomlet.runtime import graphs, passes
from loomlet.runtime.reading import Reading
from loomlet.tasks.learning import last_states
from loomlet.tasks.pair_batches import PairBatch
from loomlet.tasks.translate import pair_loss

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
PLAIN, FUSED = ops.Engine(bf16=True), ops.Engine(bf16=True, path="cuda", gpu_memory=8e9)


def batch_of(count, longest=9):
    rng = np.random.default_rng(count)
    source, target = (Ragged.of([rng.integers(4, 23, n) for n in rng.integers(1, longest, count)]) for _ in range(2))
    return PairBatch(source, target.prepend(2), target.append(3))


BATCHES = batch_of(3), batch_of(70), batch_of(20), batch_of(2, 90), batch_of(4)


def gradients(network, engine, step=1, batches=BATCHES[:1]):
    """Summed over the batches."""
    if network.table("output").device.type != engine.device:
        network.to(engine.device)
    network.zero_grad()
    for batch in batches:
        with engine.running(), ops.noise(step):
            pair_loss(network, batch, LossConfig(consistency=0.5), 1 / batch.tokens).backward()
    return torch.cat([weight.grad.flatten().cpu() for weight in network.parameters() if weight.requires_grad])


def assert_alike(found, expected):
    assert (found - expected).norm() < 0.06 * expected.norm()


def one_at_a_time(q, k, v, q_bounds, k_bounds, q_longest, k_longest, dropout, causal, _):
    assert q_bounds.dtype == torch.int32 and q_bounds.diff().max() <= q_longest and k_bounds.diff().max() <= k_longest
    spans = zip(pairwise(q_bounds.tolist()), pairwise(k_bounds.tolist()), strict=True)
    parts = ([x.transpose(0, 1) for x in (q[a:b], k[c:d], v[c:d])] for (a, b), (c, d) in spans)
    return [torch.cat([F.scaled_dot_product_attention(*x, None, dropout, causal) for x in parts], 1).transpose(0, 1)]


@pytest.fixture
def captured(monkeypatch):
    """Stands in for the GPU. A step is run again instead of being replayed."""
    found = []
    monkeypatch.setattr(cuda, "flash", one_at_a_time)
    monkeypatch.setattr(cuda, "compiler", lambda function: function)
    monkeypatch.setattr(graphs, "Recorder", lambda: SimpleNamespace(capture=capture))

    def capture(*steps):
        found.append([step() for step in steps])
        return [torch.enable_grad()(step) for step in steps]

    return found


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def fused(request):
    if request.param == "cpu":
        request.getfixturevalue("captured")
    return replace(FUSED, device=request.param)


def test_the_block_traces_whole_and_once_for_all_seeds_and_sizes(random_network, captured, monkeypatch):
    traced = []

    def backend(graph, _):
        traced.append(graph)
        return graph.forward

    compiler = cache(lambda f: torch.compile(f, dynamic=False, fullgraph=True, backend=backend))
    monkeypatch.setattr(cuda, "compiler", compiler)
    network, counts = random_network(activation_dropout=0.2), []
    for step in 0, 1:
        gradients(network, FUSED, step, [BATCHES[step]])
        counts.append(len(traced))
    assert counts[0] == counts[1] >= 3


@pytest.mark.parametrize("heads", [3, 2])
def test_gradients_without_graphs_are_the_plain_ones(random_network, fused, monkeypatch, heads):
    monkeypatch.setattr(passes, "most_tokens", lambda _: 0)
    network = random_network(activation_dropout=0.2, heads=heads)
    assert_alike(gradients(network, fused), gradients(network, PLAIN))


@pytest.mark.parametrize("frozen", [(), ("encoder", "embeddings"), ("encoder", "decoder", "embeddings")])
def test_graphs_add_up_the_plain_gradients(random_network, fused, frozen):
    network = random_network(dropout=0, output_bias=True)
    for name, weight in network.named_parameters():
        weight.requires_grad_(not name.startswith(frozen))
    expected = gradients(network, PLAIN, batches=BATCHES)
    for _ in range(2):
        assert_alike(gradients(network, fused, batches=BATCHES), expected)
    assert network.workspaces


def test_graphs_serve_batches_of_like_size(random_network, captured):
    gradients(random_network(), FUSED, batches=[batch_of(count) for count in (6, 3, 5, 7)])
    assert len(captured) == 1


@pytest.mark.parametrize("kind", ["dropout", "activation_dropout", "attention_dropout"])
def test_dropout_in_a_graph_follows_the_step(random_network, fused, kind):
    if kind == "attention_dropout" and fused.device == "cpu":
        pytest.skip("the GPU draws it")
    network = random_network(**{"dropout": 0} | {kind: 0.5})
    first, other, again = (gradients(network, fused, step) for step in (1, 2, 1))
    assert (first - again).norm() < 0.1 * (first - other).norm()


def test_a_single_stack_gives_its_wanted_states_from_a_graph(fused):
    model = ModelConfig(width=24, heads=3, ffn_width=40, layers=2, segments=2, dropout=0)
    network = SingleStack(StackConfig(model=model, vocab_size=23, causal=False))
    initialise(network, model, 0)
    readings = [Reading([5, 6, 7, 8], [0, 0, 1, 1], [0, 2]), Reading([9, 4], None, [1])]
    with PLAIN.running():
        expected, _ = last_states(network, readings, recompute=False)
    with fused.running(), ops.noise(1):
        assert_alike(last_states(network.to(fused.device), readings, recompute=False)[0].cpu(), expected)
    assert network.workspaces


def test_padded_steps_decode_the_same(trained, pairs, captured):
    sources, model = [source for source, _ in pairs[:11]], loomlet.load(trained, precision="fp32", device="cpu")
    expected, model.engine = model.translate(sources), ops.Engine(graphs=True)
    assert model.translate(sources) == expected
    assert captured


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
