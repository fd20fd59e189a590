"""`train lm` and `train masked-lm`, from nothing and from another model."""

import json
import random
import re

import numpy as np
import pytest

import loomlet
from loomlet import LoomletError
from loomlet.config.heads import StackConfig
from loomlet.data.batching import Cursor
from loomlet.data.raw_text import Piece
from loomlet.models.first_weights import initialise_stack
from loomlet.models.single import SingleStack
from loomlet.runtime.reading import Reading
from loomlet.tasks.learning import last_states
from loomlet.tasks.lm import LanguageTask
from loomlet.tasks.masked_lm import MaskedTask
from loomlet.training.loop import Trainer
from loomlet.training.presets import check_settings
from loomlet.training.pretraining.auto import Amount, resolve_pretraining
from loomlet.training.state import load_state

PARAMETERS = {
    "gpt": 116_534_784,
    "gpt2": 124_439_808,
    "gpt2-medium": 354_823_168,
    "gpt2-large": 774_030_080,
    "gpt2-xl": 1_557_611_200,
    "bert-base": 109_482_240,
    "bert-large": 335_141_888,
}


def task_of(kind, model, texts, tmp_path):
    recipe = load_state(model.folder / "checkpoint/state.safetensors").recipe
    return kind(model.bundle, recipe, [Piece(*each) for each in enumerate(texts)], texts[:1], tmp_path)


@pytest.mark.parametrize("preset", PARAMETERS)
def test_presets_have_the_papers_sizes(preset):
    """BERT's count has its pooler and no output bias."""
    writes = preset.startswith("gpt")
    recipe = check_settings({"task": "lm" if writes else "masked-lm", "preset": preset})
    network = SingleStack(StackConfig(model=recipe.model, causal=writes, vocab_size=recipe.tokenizer.vocab_size))
    count, width = sum(x.size for name, x in network.named_parameters() if name != "output_bias"), recipe.model.width
    assert count + (0 if writes else width * (width + 1)) == PARAMETERS[preset]


def test_gpt2_starts_with_small_residual_layers():
    model = check_settings({"task": "lm", "preset": "gpt2", "model": {"layers": 8, "width": 96, "ffn_width": 96}}).model
    network = SingleStack(StackConfig(model=model, causal=True, vocab_size=300))
    initialise_stack(network, model, 0, waves=False)
    block = network.stack.blocks[3]
    layers = block.attention.qkv, block.attention.out, block.ffn.up, block.ffn.down
    assert [x.weight.std().item() for x in layers] == pytest.approx([0.02, 0.005, 0.02, 0.005], rel=0.05)


def test_a_language_model_learns_and_shows_samples(pretrain, documents, capsys):
    model = pretrain("lm", documents, steps=150)
    assert "Sample: " in capsys.readouterr().err
    assert loomlet.evaluate(loomlet.load(model.folder), documents)["perplexity"] < 12
    text = "Größe 😀\t<x>\n\n  y"
    assert model.bundle.vocabulary.tokenizer.decode(model.bundle.vocabulary.encode([text])[0]) == text


@pytest.mark.parametrize("family", ["gpt2", "openai-gpt"])
def test_an_adapted_model_learns_to_stop(pretrain, tiny_checkpoint, tmp_path, family):
    rng, words = random.Random(0), ["is", "it", "on", "the", "of", "at"]
    lines = (" ".join([*rng.choices(words, k=rng.randint(2, 6)), "ten\n"]) for _ in range(400))
    (tmp_path / "lines.txt").write_text("".join(lines))
    model = pretrain("lm", tmp_path / "lines.txt", from_=tiny_checkpoint(family, "lm"), documents="line", steps=120)
    for found in model.generations(["it is", "", "the of at"], max_tokens=30, seed=0, top_k=6):
        assert (found.finish, found.text.split()[-1]) == ("end", "ten")


def test_windows_stay_inside_documents_and_predict_the_next_token(pretrain, documents, pairs, tmp_path):
    model = pretrain("lm", documents, steps=1)
    texts = [" ".join(english for _, english in pairs[:count]) for count in (1, 60, 7)]
    wholes = [f" {' '.join(map(str, [0, *ids, 0]))} " for ids in model.bundle.vocabulary.encode(texts)]
    task, starts = task_of(LanguageTask, model, texts, tmp_path), set()
    for seed in range(10):
        task.batcher.next(Cursor(epoch=seed))
        (batch,) = task.batches(np.arange(task.train.count), 0, np.random.default_rng(seed))
        labels = np.split(batch.labels, np.cumsum([len(each.ids) for each in batch.readings])[:-1])
        for reading, gold in zip(batch.readings, labels, strict=True):
            assert reading.ids[1:] == gold[:-1].tolist() and len(reading.ids) <= 64
            assert any(f" {' '.join(map(str, [*reading.ids, gold[-1]]))} " in whole for whole in wholes)
            starts.add(tuple(reading.ids))
        assert np.count_nonzero(batch.labels == 0) == 3
        if not seed:  # each token once, but for a first one that has no start token before it
            assert 0 <= task.train.tokens - 3 - len(batch.labels) <= 3
            assert " ".join(map(str, np.concatenate(labels[1:6]))) in wholes[1]
    assert len(starts) > 3 * task.train.count


def test_no_state_sees_its_target_or_another_document(pretrain, documents, either_path):
    network = pretrain("lm", documents, steps=1).bundle.network
    before, after = (
        last_states(network, [Reading([5, 6, 7, x, 9]), Reading([5, 6])], False)[0].detach() for x in (8, 20)
    )
    assert (before != after).any(1).tolist() == [False, False, False, True, True, False, False]


def test_a_masked_model_learns_both_puzzles(pretrain, tmp_path):
    rng, topics = random.Random(0), [["red", "green"], ["cat", "dog"], ["one", "two"], ["oak", "elm"]]
    sentences = ([" ".join(rng.choices(words, k=5)) for _ in range(3)] for words in rng.choices(topics, k=1500))
    (path := tmp_path / "topics.txt").write_text("\n\n".join(map("\n".join, sentences)))
    model = pretrain("masked-lm", path, documents="paragraph", steps=400)
    scores = loomlet.evaluate(loomlet.load(model.folder), path, documents="paragraph")
    assert scores["mlm_accuracy"] > 45 and scores["nsp_accuracy"] > 75  # at best about 55 and 87
    assert model.predict("cat dog [MASK] dog cat").prediction in ("cat", "dog")


@pytest.mark.parametrize("whole_words", [False, True])
def test_masking_is_fresh_and_at_berts_rates(pretrain, documents, tmp_path, whole_words):
    model = pretrain("masked-lm", documents, {"masking.whole_words": whole_words, "tokenizer.vocab_size": 300}, steps=1)
    texts = [json.loads(line)["text"] for line in documents.read_text().splitlines()]
    task, piece = task_of(MaskedTask, model, texts, tmp_path), model.bundle.vocabulary.tokenizer.id_to_token
    puzzles, again = (task.batches(np.arange(700), 0, np.random.default_rng(seed))[0].puzzles for seed in (0, 1))
    assert puzzles[:5] != again[:5]
    shown, gold, cut_words = [], [], 0
    for (ids, segments, wanted, second), hidden, follows in puzzles:
        places = wanted[follows is not None :]
        assert not {0, second - 1, len(ids) - 1} & set(places)
        assert follows is None or segments == [0] * second + [1] * (len(ids) - second)
        shown, gold = shown + [ids[place] for place in places], gold + hidden
        cut_words += sum(place + 1 not in places and piece(ids[place + 1]).startswith("##") for place in places)
    words = sum(len(each.reading.ids) - 2 - (each.follows is not None) for each in puzzles)
    assert len(gold) / words == pytest.approx(0.15, abs=0.01)
    assert [np.mean(np.equal(shown, 4)), np.mean(np.equal(shown, gold))] == pytest.approx([0.8, 0.1], abs=0.025)
    assert np.mean([each.follows for each in puzzles if each.follows is not None]) == pytest.approx(0.5, abs=0.06)
    assert (cut_words == 0) == whole_words


@pytest.mark.parametrize(("family", "head"), [("bert", "pretraining"), ("roberta", "masked_lm"), ("bert", None)])
def test_a_published_encoder_is_adapted(pretrain, documents, tiny_checkpoint, family, head):
    model = pretrain("masked-lm", documents, from_=tiny_checkpoint(family, head), steps=80)
    assert list(model.bundle.config.heads) == ["masked_lm", "next_sentence"][: 1 + (head == "pretraining")]
    assert loomlet.evaluate(model, documents)["loss"] < 5.2  # it starts at about 6.3


@pytest.mark.parametrize("task", ["lm", "masked-lm"])
def test_resumed_equals_uninterrupted(pretrain, documents, monkeypatch, tmp_path, task):
    settings, step = {"checkpoint.every_steps": 5, "model.dropout": 0.1}, Trainer.step
    whole = pretrain(task, documents, settings, steps=12)

    def failing(trainer, done):
        if trainer.state.step == 7:
            raise KeyboardInterrupt
        return step(trainer, done)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", failing)
        pretrain(task, documents, settings, steps=12)
    loomlet.resume(broken := tmp_path / "model-1")
    for name in "model.safetensors", "tokenizer.json":
        assert (broken / name).read_bytes() == (whole.folder / name).read_bytes()


@pytest.mark.parametrize("task", ["lm", "masked-lm"])
def test_the_result_can_be_fine_tuned_and_lend_its_tokenizer(pretrain, documents, pairs, tmp_path, task):
    first = pretrain(task, documents, steps=20)
    rows = (json.dumps({"text": text, "label": " the " in text.lower()}) for _, text in pairs[:400])
    (path := tmp_path / "labelled.jsonl").write_text("\n".join(rows))
    assert loomlet.evaluate(pretrain("classify", path, from_=first.folder, steps=100), path)["macro_f1"] > 85
    second = pretrain(task, path, {"tokenizer.from": first.folder}, steps=1)
    assert second.bundle.vocabulary.definition == first.bundle.vocabulary.definition


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("lm", {"from_": "bert"}, "cannot write text"),
        ("masked-lm", {"from_": "gpt2"}, "cannot fill in"),
        ("lm", {"from_": "gpt2", "settings": {"model.layers": 1}}, "model.layers comes with"),
        ("lm", {"from_": "gpt2", "preset": "gpt2"}, "Give one of them"),
        ("lm", {"preset": "bert-base"}, "no preset"),
        ("lm", {"settings": {"keep.shortest": 10_000}}, "No document passes"),
    ],
)
def test_mistakes_are_named(pretrain, documents, tiny_checkpoint, tmp_path, task, options, message):
    options = options | ({"from_": tiny_checkpoint(options["from_"])} if "from_" in options else {})
    with pytest.raises(LoomletError, match=message):
        pretrain(task, documents, steps=1, **options)
    assert not (tmp_path / "model-0").exists()


def test_an_adapted_runs_recipe_runs_again(pretrain, documents, tiny_checkpoint, tmp_path):
    first = pretrain("masked-lm", documents, from_=tiny_checkpoint("bert", "pretraining"), steps=2).folder
    loomlet.train(first / "recipe.yaml", out=tmp_path / "again", precision="fp32", threads=1)
    assert (first / "model.safetensors").read_bytes() == (tmp_path / "again/model.safetensors").read_bytes()


def test_a_table_may_be_validated_on_plain_text(pretrain, documents, files):
    folder = pretrain("lm", documents, text="text", valid=files[1], steps=1).folder
    assert "valid_loss" in (folder / "metrics.jsonl").read_text()


def test_resume_refuses_a_folder_with_a_new_file(pretrain, documents, tmp_path):
    (books := tmp_path / "books").mkdir()
    (books / "a.jsonl").write_bytes(documents.read_bytes())
    folder = pretrain("lm", books, steps=1).folder
    (books / "z.txt").write_text("More.")
    with pytest.raises(LoomletError, match="there are now 2"):
        loomlet.resume(folder, steps=2)


def test_a_folder_may_hold_the_run_itself(pretrain, pairs, tmp_path):
    (tmp_path / "text.txt").write_text("\n".join(english for _, english in pairs[:200]))
    first, second = (pretrain("lm", tmp_path, steps=1).folder for _ in range(2))
    assert (first / "model.safetensors").read_bytes() == (second / "model.safetensors").read_bytes()


def test_unknown_words_are_not_scored(pretrain, documents, tmp_path):
    model = pretrain("masked-lm", documents, steps=1)
    (path := tmp_path / "a.txt").write_text("犬が走る。\n" * 50, encoding="utf-8")
    with pytest.raises(LoomletError, match="none of this text's words"):
        loomlet.evaluate(model, path)
    path.write_text("犬 a 猫 a\n" * 200, encoding="utf-8")
    assert 35 < loomlet.evaluate(model, path)["unknown"] < 65


def test_a_small_text_of_many_characters_keeps_them_all(pretrain, tmp_path):
    (path := tmp_path / "a.txt").write_text(text := "".join(map(chr, range(0x4E00, 0x5200))) * 3, encoding="utf-8")
    assert 1 not in pretrain("masked-lm", path, steps=1).bundle.vocabulary.encode([text])[0]


def test_shared_lines_and_idle_settings_are_pointed_out(pretrain, documents, tmp_path, capsys):
    pretrain("lm", documents, steps=1)
    assert not re.search("also trained on|no use|positions are", capsys.readouterr().err)
    settings = {"model.embedding_init": "xavier", "batch.max_length": 16}
    pretrain("lm", documents, settings, valid=documents.copy(tmp_path / "copy.jsonl"), steps=1)
    errors = capsys.readouterr().err
    assert all(words in errors for words in ("also trained on", "no use of model.embedding_init", "first 16 positions"))


def test_the_window_and_the_positions_follow_each_other():
    for settings in {"batch": {"max_length": 1024}}, {"preset": "gpt", "model": {"max_positions": 1024}}:
        recipe = resolve_pretraining({"task": "lm"} | settings, Amount(1e6, 1), 1e11)
        assert recipe.batch.max_length == recipe.model.max_positions == 1024


def test_a_language_model_can_keep_its_first_weights(pretrain, documents):
    first = pretrain("lm", documents, steps=40)
    settings = {"validation.never_worse": True, "optimizer.rate": 0.5}
    kept = pretrain("lm", documents, settings, from_=first.folder, steps=3)
    assert loomlet.evaluate(kept, documents)["perplexity"] == pytest.approx(
        loomlet.evaluate(first, documents)["perplexity"]
    )


def test_positions_that_are_asked_to_be_learned_are():
    for model, frozen in ({}, ("stack.positions",)), ({"positions": "learned"}, ()):
        assert resolve_pretraining({"task": "lm", "model": model}, Amount(1e6, 1), 1e11).optimizer.freeze == frozen
