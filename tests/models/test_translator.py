import math

import pytest
import torch
from torch import nn

from loomlet import ops
from loomlet.config.hardware import Hardware
from loomlet.config.model import ModelConfig
from loomlet.config.recipe import LossConfig
from loomlet.models.block import Packed
from loomlet.models.stack import Stack, sinusoids
from loomlet.models.translator import EncoderDecoder
from loomlet.packing import Pack, Ragged
from loomlet.runtime.choice import choose
from loomlet.tasks.pair_batches import PairBatch
from loomlet.tasks.translate import pair_loss
from loomlet.training.translation.presets import PRESETS

FAMILIES = {
    "paper": {},
    "classic": {"norm_first": True, "tie_embeddings": False, "output_bias": True, "activation_dropout": 0.2},
    "gpt2": {"norm_first": True, "positions": "learned", "activation": "gelu_tanh", "scale_embeddings": False},
    "roberta": {"embedding_norm": True, "positions": "learned", "first_position": 2, "segments": 1,
                "activation": "gelu", "attention_dropout": 0.1},
    "marian": {"positions": "sinusoidal_halves", "activation": "swish"},
}  # fmt: skip
SOURCES, TARGETS = [[4, 5, 6], [7], list(range(4, 23))], [[2, 9], list(range(2, 20)), [2]]


def logits(network, sources, targets):
    ids, pack = Ragged.of(targets).on("cpu")
    return network.logits(network.decode(ids, Packed(pack, network.encode(*Ragged.of(sources).on("cpu")))))


@pytest.mark.parametrize("family", FAMILIES)
def test_packed_equals_one_at_a_time(either_path, random_network, family):
    network = random_network(**FAMILIES[family])
    alone = [logits(network, [source], [target]) for source, target in zip(SOURCES, TARGETS, strict=True)]
    torch.testing.assert_close(logits(network, SOURCES, TARGETS), torch.cat(alone), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_kernels_give_the_plain_gradients_under_dropout(random_network, family):
    target, results = Ragged.of(TARGETS), []
    batch = PairBatch(Ragged.of(SOURCES), target.prepend(2), target.append(3))
    for engine in ops.Engine(), choose(Hardware(device="cpu", precision="fp32")).ready():
        network = random_network(**FAMILIES[family])
        with engine.running(), ops.noise(5):
            loss = pair_loss(network, batch, LossConfig(consistency=0.5), 0.1)
            loss.backward()
        results.append({name: weight.grad for name, weight in network.named_parameters()} | {"loss": loss})
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("norm_first", [False, True])
def test_a_stack_equals_pytorchs_decoder(either_path, random_network, norm_first):
    stack = random_network(norm_first=norm_first).decoder
    norms = [stack.first_norm] * norm_first
    norms += [norm for block in stack.blocks for norm in (block.after_attention, block.after_cross, block.after_ffn)]
    table, ids, memory = torch.randn(23, 24), torch.arange(9), torch.randn(5, 24)

    x = table[ids] * 24**0.5 + stack.positions[:9]
    for block in stack.blocks:
        layer = nn.TransformerDecoderLayer(24, 3, 40, dropout=0, norm_first=norm_first)
        weights = {}
        for kind in "weight", "bias":
            parts = {"self_attn.in_proj_": [block.attention.qkv], "self_attn.out_proj.": [block.attention.out],
                     "multihead_attn.in_proj_": [block.cross.q, block.cross.kv], "linear1.": [block.ffn.up],
                     "multihead_attn.out_proj.": [block.cross.out], "linear2.": [block.ffn.down]}  # fmt: skip
            weights |= {name + kind: torch.cat([getattr(p, kind) for p in ours]) for name, ours in parts.items()}
        for number in 1, 2, 3:
            norm = norms.pop(0)
            weights |= {f"norm{number}.weight": norm.gain, f"norm{number}.bias": norm.bias}
        layer.load_state_dict(weights)
        x = layer(x, memory, nn.Transformer.generate_square_subsequent_mask(9))
    if norm_first:
        x = nn.functional.layer_norm(x, [24], norms[0].gain, norms[0].bias)

    ours = stack(ids, table, Packed(Pack.of([9]), (memory, Pack.of([5]))))
    torch.testing.assert_close(ours, x, atol=1e-4, rtol=1e-4)


def count(module):
    return sum(weight.size for weight in module.parameters())


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("base", 44_138_496 + 512 * 700),
        ("big", 176_357_376 + 1024 * 700),
        ("classic", 926_208 + 128 * 900 + 257 * 700),
    ],
)
def test_presets_have_the_published_parameter_counts(preset, expected):
    assert count(EncoderDecoder(ModelConfig(**PRESETS[preset].get("model", {})), 900, 700)) == expected


def test_the_same_block_makes_gpt2_and_bert():
    shape = {"width": 768, "heads": 12, "ffn_width": 3072, "positions": "learned"}
    gpt2 = Stack(ModelConfig(**shape, norm_first=True), 12, causal=True)
    bert = Stack(ModelConfig(**shape, max_positions=512, segments=2, embedding_norm=True), 12)
    assert count(gpt2) + 50_257 * 768 == 124_439_808
    assert count(bert) + 30_522 * 768 + 769 * 768 == 109_482_240  # with its table and its pooler


def test_sinusoids():
    assert sinusoids(2, 4, halves=False)[1].tolist() == pytest.approx([0.841471, 0.540302, 0.01, 0.99995], abs=1e-6)
    assert sinusoids(2, 4, halves=True)[1].tolist() == pytest.approx([0.841471, 0.01, 0.540302, 0.99995], abs=1e-6)
    far = [wave(angle) for angle in (8000, 80) for wave in (math.sin, math.cos)]
    assert sinusoids(8001, 4, halves=False)[-1].tolist() == pytest.approx(far, abs=1e-7)
