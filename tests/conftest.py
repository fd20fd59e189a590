import subprocess
import sys

import pytest
import torch

import loomlet
from loomlet import ops
from loomlet.config.model import ModelConfig
from loomlet.config.recipe import Hardware
from loomlet.data.phrases import phrase_pairs
from loomlet.models.translator import EncoderDecoder, initialise
from loomlet.runtime.choice import choose


@pytest.fixture(scope="session")
def pairs():
    return phrase_pairs(3000, seed=1)


@pytest.fixture(scope="session")
def write_pairs():
    def write(folder, pairs, name="train"):
        paths = [folder / f"{name}.de", folder / f"{name}.en"]
        for path, lines in zip(paths, zip(*pairs, strict=True), strict=True):
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return paths

    return write


@pytest.fixture
def files(tmp_path, pairs, write_pairs):
    return write_pairs(tmp_path, pairs[:200])


@pytest.fixture(scope="session")
def tiny():
    """Settings for a model that takes a few milliseconds a step."""
    shape = {"width": 32, "ffn_width": 64, "heads": 2, "layers": 1, "decoder_layers": 1, "dropout": 0.1}
    return {f"model.{key}": value for key, value in shape.items()} | {"batch.tokens": 256}


@pytest.fixture(scope="session")
def trained(tmp_path_factory, pairs, write_pairs, tiny):
    """The folder of a model that has learnt all but the first 100 pairs."""
    folder = tmp_path_factory.mktemp("trained")
    settings = tiny | {"model.width": 64, "model.ffn_width": 128, "model.heads": 4, "batch.tokens": 768}
    loomlet.train("translate", write_pairs(folder, pairs[100:]), out=folder / "model", steps=600, settings=settings)
    return folder / "model"


@pytest.fixture(params=["plain", "kernels"])
def either_path(request):
    """Runs the test in fp32, on the plain twins and on the kernels."""
    engine = ops.Engine() if request.param == "plain" else choose(Hardware(device="cpu", precision="fp32")).ready()
    with engine.running():
        yield


@pytest.fixture
def random_network():
    def make(vocab_size=23, seed=0, **settings):
        config = ModelConfig(**{"width": 24, "heads": 3, "ffn_width": 40, "layers": 2, "decoder_layers": 2} | settings)
        network = EncoderDecoder(config, vocab_size, vocab_size)
        initialise(network, config, seed)
        generator = torch.Generator().manual_seed(seed)
        for weight in network.parameters():  # so that biases and gains matter too
            weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
        return network

    return make


@pytest.fixture(scope="session")
def command():
    def run(*args, stdin=b"", status=0):
        result = subprocess.run([sys.executable, "-m", "loomlet", *map(str, args)], input=stdin, capture_output=True)
        assert result.returncode == status, result.stderr.decode()
        return result.stdout.decode(), result.stderr.decode()

    return run
