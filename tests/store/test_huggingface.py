"""What is exported gives the same tokens and logits in transformers."""

import csv
import json

import numpy as np
import pytest
import torch
import transformers

import loomlet
from loomlet import LoomletError
from loomlet.tasks.classify import sequence_logits, tokenise

TEXTS = "Der Hund schläft im Park.", "The dog sleeps."
SMALL = {"model.layers": 2, "model.width": 32, "model.heads": 2}


def opened(folder, loader=None):
    name = json.loads((folder / "config.json").read_bytes())["architectures"][0]
    model, report = (loader or getattr(transformers, name)).from_pretrained(folder, output_loading_info=True)
    assert not [key for key in report["missing_keys"] if "pooler" not in key] and not report["unexpected_keys"]
    return model, transformers.AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize(
    ("family", "head", "settings"),
    [
        *[(family, head, {}) for family in ("gpt2", "openai-gpt") for head in ("lm", "classify")],
        *[
            (family, head, {})
            for family in ("bert", "distilbert", "roberta")
            for head in ("masked_lm", "classify", "tag")
        ],
        *[("bert", head, {}) for head in (None, "pretraining", "similarity", "answer")],
        *[(family, head, {"tie_word_embeddings": False}) for family, head in (("gpt2", "lm"), ("bert", "masked_lm"))],
        ("xlm-roberta", "answer", {}),
    ],
)
def test_a_published_model_goes_back_as_it_came(tiny_checkpoint, tmp_path, family, head, settings):
    folder = tiny_checkpoint(family, head, **settings)
    (ours, tokenizer), (theirs, its_tokenizer) = (
        opened(loomlet.export(folder, "huggingface", tmp_path / "out")),
        opened(folder),
    )
    assert type(ours) is type(theirs)
    tokens, expected = (each(*TEXTS, return_tensors="pt") for each in (tokenizer, its_tokenizer))
    assert tokens.input_ids.tolist() == expected.input_ids.tolist()
    torch.testing.assert_close(ours(**tokens)[0], theirs(**expected)[0], atol=1e-5, rtol=0)
    assert loomlet.load(tmp_path / "out").bundle.config.heads == loomlet.load(folder).bundle.config.heads


@pytest.fixture
def table(tmp_path, pairs):
    with (path := tmp_path / "table.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("a", "b", "label"), *((de, en, len(en) % 3) for de, en in pairs[:80])])
    return path


@pytest.mark.parametrize(
    ("family", "task"),
    [*((family, "classify") for family in ("gpt2", "openai-gpt", "distilbert", "roberta")), ("bert", "similarity")],
)
def test_a_tuned_head_keeps_its_calibrated_logits(tiny_checkpoint, tmp_path, table, family, task):
    start = tiny_checkpoint(family, "lm" if "gpt" in family else None)
    loomlet.train(task, table, from_=start, out=tmp_path / "m", steps=3, text=["a", "b"], label="label")
    head = loomlet.load(tmp_path / "m", precision="fp32").head()
    folder, inputs = loomlet.export(tmp_path / "m", "huggingface", tmp_path / "out"), [TEXTS, ("Hund", "dog")]
    theirs, tokenizer = opened(folder, transformers.AutoModelForSequenceClassification)
    expected = sequence_logits(head, tokenise(head, inputs)) * head.config.scale + head.config.shift
    logits = theirs(**tokenizer(*map(list, zip(*inputs, strict=True)), padding=True, return_tensors="pt")).logits
    np.testing.assert_allclose(logits.detach(), expected, atol=1e-4)


@pytest.mark.parametrize("task", ["lm", "masked-lm"])
def test_a_model_from_raw_text(tmp_path, files, task):
    loomlet.train(task, files[0], out=tmp_path / "m", steps=3, documents="line", settings=SMALL)
    ours, folder = (
        loomlet.load(tmp_path / "m", precision="fp32"),
        loomlet.export(tmp_path / "m", "huggingface", tmp_path / "out"),
    )
    if task == "lm":
        written = transformers.pipeline("text-generation", str(folder))("Der Hund", max_new_tokens=8, do_sample=False)
        assert written[0]["generated_text"] == "Der Hund" + ours.generate("Der Hund", max_tokens=8, temperature=0)
    else:
        best = transformers.pipeline("fill-mask", str(folder))("Der [MASK] schläft.")[0]
        assert best["score"] == pytest.approx(ours.predict("Der [MASK] schläft.").confidence, abs=1e-5)


def test_a_sentence_model_keeps_its_pooling(hub_model, tmp_path, table):
    name = hub_model("sentence-transformers/all-MiniLM-L6-v2")
    first, second = (
        loomlet.load(x, precision="fp32") for x in (name, loomlet.export(name, "huggingface", tmp_path / "out"))
    )
    assert first.bundle.config.embedding == second.bundle.config.embedding
    np.testing.assert_allclose(first.embed(TEXTS), second.embed(TEXTS), atol=1e-6)

    options = {"from_": name, "steps": 1, "text": "b", "label": "label"}
    loomlet.train("classify", table, out=tmp_path / "mean", **options)
    with pytest.raises(LoomletError, match="pooling=token"):
        loomlet.export(tmp_path / "mean", "huggingface", tmp_path / "refused")
    assert not (tmp_path / "refused").exists()
    loomlet.train("classify", table, out=tmp_path / "token", settings={"pooling": "token"}, **options)
    opened(loomlet.export(tmp_path / "token", "huggingface", tmp_path / "taken"))


def test_what_cannot_be_exported_is_refused_with_the_reason(tmp_path, files, trained, request):
    loomlet.train(
        "lm",
        files[0],
        out=tmp_path / "m",
        steps=1,
        documents="line",
        settings=SMALL | {"model.positions": "sinusoidal"},
    )
    stored = request.path.parent
    cases = {tmp_path / "m": "model.positions=sinusoidal", trained: "translator", stored / "format_1_elmo": "ELMo"}
    for model, message in (cases | {stored / "format_1_tuned": "Give --task one of"}).items():
        with pytest.raises(LoomletError, match=message):
            loomlet.export(model, "huggingface", tmp_path / "out")
