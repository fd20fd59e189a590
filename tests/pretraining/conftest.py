import itertools
import json

import pytest

import loomlet

SHAPE = {"model": {"width": 32, "heads": 2, "layers": 2, "max_positions": 64}, "batch.tokens": 512}


@pytest.fixture(scope="session")
def documents(tmp_path_factory, pairs):
    """JSON Lines of four English sentences each."""
    path = tmp_path_factory.mktemp("text") / "documents.jsonl"
    texts = (" ".join(english for _, english in pairs[i : i + 4]) for i in range(0, len(pairs), 4))
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


@pytest.fixture
def pretrain(tmp_path):
    """`pretrain(task, data, settings, ...)`: a tiny model, with its folder as `.folder`."""
    numbers = itertools.count()

    def train(task, data, settings=None, **options):
        out, shape = tmp_path / f"model-{next(numbers)}", {} if "from_" in options else SHAPE
        options = {"precision": "fp32", "threads": 1, "settings": shape | (settings or {})} | options
        model = loomlet.train(task, data, out=out, **options)
        model.folder = out
        return model

    return train
