"""ELMo and word2vec, by themselves and as backbones."""

import json
import random

import numpy as np
import pytest
import torch

import loomlet
from loomlet import LoomletError
from loomlet.models.elmo import Sentences
from loomlet.packing import Ragged
from loomlet.tasks.elmo import BothLosses

TOPICS = {"COLOUR": ["red", "green", "blue"], "ANIMAL": ["cat", "dog", "hen"], "TREE": ["oak", "elm", "fir"]}


@pytest.fixture(scope="module")
def topics(tmp_path_factory):
    rng, path = random.Random(0), tmp_path_factory.mktemp("text") / "topics.txt"
    path.write_text("\n".join(" ".join(rng.choices(words, k=8)) for words in rng.choices([*TOPICS.values()], k=1500)))
    return path


@pytest.fixture(scope="module")
def folders(topics):
    settings = {
        "elmo": {"model.width": 32, "batch.tokens": 512},
        "word2vec": {"model.width": 16, "word2vec.subsampling": 0},
    }
    for task, its_settings in settings.items():
        loomlet.train(task, topics, out=topics.with_name(task), steps=80, settings=its_settings, threads=1)
    return {task: topics.with_name(task) for task in settings} | {"file": topics.with_name("word2vec") / "vectors.txt"}


@pytest.mark.parametrize("kind", ["elmo", "word2vec"])
def test_words_are_read_as_seen(folders, kind):
    pasted, clean = loomlet.load(folders[kind]).embed(["gr\xadeen\xa0cat\u200b", "green cat"])
    assert pasted == pytest.approx(clean, abs=1e-4)


def test_elmo_learns_both_directions(folders, topics):
    scores = loomlet.evaluate(folders["elmo"], topics)
    assert 3 < scores["perplexity"] < 4.5  # no model can do better than 3
    assert (scores["tokens"], scores["examples"], scores["unknown"]) == (1500 * 9, 1500, 0)


def test_neither_direction_sees_its_target(folders, either_path):
    bundle = loomlet.load(folders["elmo"], precision="fp32").bundle
    states, targets = [], []
    for word in "dog", "oak":
        spelt = Ragged.of(bundle.vocabulary.encode([f"cat hen {word} hen", "cat"]))
        batch = BothLosses(bundle).batch(spelt)
        states.append(
            [layers[-1] for layers in bundle.network.stack.elmo(batch.sentences, bundle.network.table("input"), 0)]
        )
        targets.append(batch.labels)
    assert np.flatnonzero(np.not_equal(*targets)).tolist() == [3]
    ahead, back = (((a - b).abs().amax(1) > 1e-5).nonzero().flatten().tolist() for a, b in zip(*states, strict=True))
    assert (ahead, back) == ([3, 4, 5], [0, 1, 2, 3])  # the word is predicted from places 2 and 4


def test_a_window_may_begin_inside_a_word():
    found = Sentences.of(np.array([9, 1, 2, 9, 3, 4, 9, 1, 2]), np.array([0, 5, 9]), marker=9)
    assert [found.spellings[i] for i in found.words if i > 1] == [(9, 1, 2), (9, 3), (4,), (9, 1, 2)]
    assert (found.lengths.tolist(), found.of_token.tolist()) == ([4, 4], [0, 0, 0, 1, 1, 2, 3, 3, 3])


def test_only_elmos_vectors_follow_the_context(folders):
    elmo, static = (loomlet.load(folders[task], precision="fp32") for task in ("elmo", "word2vec"))
    for model in elmo, static:
        (words, first), (_, second) = map(model.embed_words, ["cat oak, Größe", "elm oak"])
        assert words == ["cat", "oak", ",", "Größe"]
        assert np.allclose(first[1], second[1]) == (model is static)
        assert np.array_equal(model.embed_words("cat oak, Größe")[1], first)
        torch.testing.assert_close(model.embed(["red", "cat oak, Größe"])[1], first.mean(0))


def test_word2vec_groups_words_and_its_text_file_gives_the_same(folders):
    own, read = (
        loomlet.load(folders[key]).embed(["cat", "dog", "oak"], normalise=True) for key in ("word2vec", "file")
    )
    assert own[0] @ own[1] > own[0] @ own[2] + 0.3
    torch.testing.assert_close(read, own)
    assert folders["file"].read_text().startswith("9 16\n")


def test_vectors_with_no_header_and_damaged_ones(tmp_path):
    (path := tmp_path / "glove.txt").write_text("the 1 2\ncat 3 4.5 \r\n\n")
    assert loomlet.load(path).embed(["The cat", "zebra"]).tolist() == [[2, 3.25], [0, 0]]
    for text, message in ("3 2\nthe 1 2\n", "should have 3"), ("a 1 2\nb 3 4\nc 5\n", "line 3"), ("plain", "line 1"):
        path.write_text(text)
        with pytest.raises(LoomletError, match=message):
            loomlet.load(path)


@pytest.mark.parametrize("backbone", ["elmo", "word2vec", "file"])
def test_they_are_backbones_for_tags_and_classes(folders, tmp_path, backbone):
    rng = random.Random(0)
    rows = [[(rng.choice(TOPICS[name]), name) for name in rng.choices([*TOPICS], k=3)] for _ in range(300)]
    (tmp_path / "tag").write_text("\n\n".join("\n".join(f"{word} {name}" for word, name in row) for row in rows))
    records = ({"text": " ".join(word for word, _ in row), "label": row[1][1]} for row in rows)
    (tmp_path / "classify").write_text("\n".join(map(json.dumps, records)))
    for task in "tag", "classify":
        model = loomlet.train(task, tmp_path / task, from_=folders[backbone], out=tmp_path / f"{task}-model", steps=100)
        assert loomlet.evaluate(model, tmp_path / task)["accuracy"] > 90
    before, after = (each.bundle.network.state_dict() for each in (loomlet.load(folders[backbone]), model))
    moved = {name for name in before.keys() & after.keys() if not before[name].equal(after[name])}
    assert {"stack.mix.weights", "stack.elmo.ahead.0.input.weight"} < moved if backbone == "elmo" else not moved
