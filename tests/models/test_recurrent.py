import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

import loomlet
from loomlet.config.model import ModelConfig
from loomlet.decoding.recurrent_stepper import RecurrentStepper
from loomlet.models.block import Packed
from loomlet.models.first_weights import initialise
from loomlet.models.recurrence import BothWays
from loomlet.models.recurrent_translator import RecurrentTranslator
from loomlet.packing import Pack, Ragged

pytestmark = pytest.mark.parametrize("kind", ["lstm", "gru"])


def test_both_directions_equal_pytorchs(kind, either_path):
    torch.manual_seed(0)
    lengths, x = [3, 7, 1, 7, 4], torch.randn(22, 5)
    ours, theirs = BothWays(kind, 5, 6), getattr(torch.nn, kind.upper())(5, 6, bidirectional=True)
    for layer, suffix in (ours.ahead, ""), (ours.back, "_reverse"):
        for linear, side in (layer.input, "ih"), (layer.hidden, "hh"):
            linear.weight, linear.bias = (getattr(theirs, f"{part}_{side}_l0{suffix}") for part in ("weight", "bias"))
    expected = torch.cat(unpack_sequence(theirs(pack_sequence(x.split(lengths), enforce_sorted=False))[0]))
    torch.testing.assert_close(ours(x, Pack.of(lengths)), expected, atol=1e-5, rtol=0)


def test_steps_give_the_logits_of_teacher_forcing(kind, either_path):
    config = ModelConfig(recurrent=kind, width=24, layers=2, decoder_layers=2)
    initialise(network := RecurrentTranslator(config, 30, 30), config, seed=0)
    sources, targets = Ragged.of([[4, 5], [6, 7, 8, 9, 10], [11]]), [[2, 12], [2, 13, 14, 15], [2, 16, 17]]
    ids, pack = Ragged.of(targets).on("cpu")
    whole = network.logits(network.decode(ids, Packed(pack, network.encode(*sources.on("cpu"))))).split([2, 4, 3])
    stepper, rows = RecurrentStepper(network), [0, 1, 2]
    stepper.restart(sources)
    for place in range(4):
        going = [i for i, row in enumerate(rows) if place < len(targets[row])][::-1]
        stepper.select(np.array(going))
        rows = [rows[i] for i in going]
        logits = stepper.step(np.array([targets[row][place] for row in rows]))
        torch.testing.assert_close(logits, torch.stack([whole[row][place] for row in rows]), atol=1e-5, rtol=0)


def test_it_learns_to_translate(kind, pairs, write_pairs, tmp_path):
    settings = {"model.width": 64, "batch.tokens": 512}
    loomlet.train(
        "translate", write_pairs(tmp_path, pairs[100:]), out=tmp_path / "m", preset=kind, steps=300, settings=settings
    )
    assert loomlet.evaluate(tmp_path / "m", write_pairs(tmp_path, pairs[:100], "test"))["bleu"] > 80
    with pytest.raises(loomlet.LoomletError, match="only Transformers"):
        loomlet.export(tmp_path / "m", "ctranslate2", tmp_path / "out")
