"""Made-up tasks that a tiny random model learns in a second: each turns on a number among other words."""

import csv
import itertools
import json
import random

import pytest

import loomlet

NUMBERS, FILLER = ["one", "two", "ten"], ["is", "it", "on", "the", "of", "at"]


def text(rng, *words, length=3):
    return " ".join(rng.sample([*words, *rng.choices(FILLER, k=length)], len(words) + length))


def rows_for(task, rng):
    """One example's rows, as dictionaries."""
    a, b, c = rng.sample(NUMBERS, 3)
    match task:
        case "classify":
            return [{"text": text(rng, a), "label": a.upper()}]
        case "pair":
            return [{"premise": text(rng, c), "hypothesis": text(rng, a), "label": a.upper()}]
        case "similarity":
            b = rng.choice(NUMBERS)
            score = 10 + NUMBERS.index(a) + NUMBERS.index(b)
            return [{"sentence1": text(rng, a), "sentence2": text(rng, b), "score": score}]
        case "rank":
            query = text(rng, length=6)
            return [{"query": query, "candidate": text(rng, x), "label": int(x == "ten")} for x in (a, b, c)]
        case "choose":
            choices = {f"choice{i}": text(rng, x) for i, x in enumerate((a, b, c), 1)}
            return [{"context": text(rng, length=5)} | choices | {"answer": "ABC"[(a, b, c).index("ten")]}]
        case "answer":
            found = rng.random() < 0.7
            return [{"question": "is it", "context": text(rng, *[a] * found, length=7), "answer": a * found}]


@pytest.fixture(scope="session")
def write_rows():
    def write(path, rows):
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    return write


@pytest.fixture(scope="session")
def made_rows():
    def make(task, count=300, seed=0):
        rng = random.Random(seed)
        return [row for _ in range(count) for row in rows_for(task, rng)]

    return make


@pytest.fixture(scope="session")
def made(tmp_path_factory, write_rows, made_rows):
    """`made(task, count, seed)`: a file of examples."""

    def make(task, count=300, seed=0):
        folder, rng = tmp_path_factory.mktemp("data"), random.Random(seed)
        if task == "tag":
            words = (word for _ in range(count) for word in [*text(rng, rng.choice(NUMBERS)).split(), ""])
            lines = (word and f"{word} {'B-' + word.upper() if word in NUMBERS else 'O'}" for word in words)
            (path := folder / "tags.conll").write_text("\n".join(lines))
        else:
            path = write_rows(folder / f"{task}.csv", made_rows(task, count, seed))
        return path

    return make


@pytest.fixture(scope="session")
def backbones(tiny_checkpoint):
    return {
        "bert": tiny_checkpoint("bert", "pretraining"),
        "roberta": tiny_checkpoint("roberta", "masked_lm"),
        "gpt2": tiny_checkpoint("gpt2", "lm"),
        "openai-gpt": tiny_checkpoint("openai-gpt", "lm"),
    }


@pytest.fixture
def tune(tmp_path, backbones):
    """`tune(task, data, family or folder, ...)`: the model, with its folder as `.folder`."""
    numbers = itertools.count()

    def train(task, data, backbone="bert", **options):
        out = tmp_path / f"model-{next(numbers)}"
        options = {"precision": "fp32", "threads": 1, "from_": backbones.get(backbone, backbone)} | options
        model = loomlet.train(task, data, out=out, **options)
        model.folder = out
        return model

    return train


@pytest.fixture
def recipe(tmp_path, made):
    """`recipe(name=task, ...)`: a file that trains those tasks together."""

    def write(extends=None, **tasks):
        named = {
            name: {"task": task.replace("pair", "classify"), "data": str(made(task))} for name, task in tasks.items()
        }
        (path := tmp_path / "recipe.yaml").write_text(json.dumps({"extends": extends, "tasks": named}))
        return path

    return write
