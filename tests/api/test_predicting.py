"""`predict` and `embed` equal transformers on tiny models, and read long and blank texts."""

import uuid
from pathlib import Path

import numpy as np
import pandas
import polars
import pytest
import torch
import transformers

import loomlet

TEXTS = ["zwei Uhr", "It is half past three, on Monday.", "Mai"]
LONG = "It is half past three on Monday. " * 30


@pytest.fixture(scope="module")
def both(tiny_checkpoint):
    """Our model, and a function that gives transformers' outputs and tokens for a text or a pair."""

    def make(family, head, **config):
        folder = tiny_checkpoint(family, head, **config)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        name = transformers.AutoConfig.from_pretrained(folder).architectures[0]
        oracle = getattr(transformers, name).from_pretrained(folder)

        @torch.no_grad()
        def run(*texts):
            tokens = tokenizer(
                *(text.replace("[MASK]", tokenizer.mask_token or "") for text in texts), return_tensors="pt"
            )
            return oracle(**tokens), tokens

        return loomlet.load(folder, precision="fp32"), run

    return make


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "gpt2"])
def test_classify(both, family):
    model, oracle = both(family, "classify")
    for texts in (TEXTS[1],), (TEXTS[0], TEXTS[1]):
        expected = oracle(*texts)[0].logits[0].softmax(0)
        result = model.predict(texts if len(texts) == 2 else texts[0], top=3)
        assert result.prediction == ["bad", "fair", "good"][expected.argmax()]
        assert [each["confidence"] for each in result.alternatives] == pytest.approx(
            sorted(expected.tolist())[::-1], abs=1e-5
        )
    assert model.predict([" ", *TEXTS]) == [loomlet.Prediction(None, 0.0), *map(model.predict, TEXTS)]
    assert model.predict(LONG + "zwei") != model.predict(LONG + "Mai")


def test_several_labels_similarity_and_next_sentence(both):
    model, oracle = both("bert", "classify", problem_type="multi_label_classification")
    expected = [label for label, x in zip(["bad", "fair", "good"], oracle("Mai")[0].logits[0], strict=True) if x > 0]
    assert model.predict("Mai").prediction == expected
    model, oracle = both("bert", "similarity")
    assert model.predict(("Mai", "Juni")).prediction == pytest.approx(oracle("Mai", "Juni")[0].logits.item(), abs=1e-5)
    assert model.predict((LONG + "zwei", LONG)) != model.predict((LONG + "Mai", LONG))
    model, oracle = both("bert", "pretraining")
    expected = oracle("Mai", "Juni")[0].seq_relationship_logits.softmax(1).max().item()
    assert model.predict(("Mai", "Juni"), task="next-sentence").confidence == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_every_word_gets_its_plain_tag_at_its_offsets(both, family):
    model, _ = both(family, "tag", id2label={0: "NOUN", 1: "VERB"})
    text = f"  Grüße,\n{LONG}zwölf"
    spans = model.predict(text).prediction
    assert [span["text"] for span in spans] == text.replace(".", " .").replace(",", " ,").split()
    assert all(text[span["start"] : span["end"]] == span["text"] for span in spans)
    assert model.predict("").prediction == []


def test_tags_are_read_at_first_pieces(both):
    model, oracle = both("bert", "tag", id2label=dict(enumerate("WXYZ")))
    outputs, tokens = oracle(text := "Donnerstagabend, quietly at threeish")
    firsts = [tokens.word_to_tokens(word).start for word in range(5)]
    assert [span["label"] for span in model.predict(text).prediction] == [
        "WXYZ"[i] for i in outputs.logits[0, firsts].argmax(1)
    ]


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_answer(both, family):
    model, oracle = both(family, "answer")
    outputs, tokens = oracle("When?", TEXTS[1])
    inside = [place for place, owner in enumerate(tokens.sequence_ids()) if owner == 1]
    spans = [(first, last) for first in inside for last in inside if first <= last]
    first, last = max(spans, key=lambda span: outputs.start_logits[0, span[0]] + outputs.end_logits[0, span[1]])
    start, end = tokens.token_to_chars(first).start, tokens.token_to_chars(last).end
    result = model.predict({"question": "When?", "context": TEXTS[1]})
    assert result.prediction == {"text": TEXTS[1][start:end], "start": start, "end": end}
    assert model.predict((LONG, LONG)).prediction["text"] in LONG
    assert model.predict(("When?", LONG), abstain=-100).prediction["text"] == ""
    assert model.predict(("When?", "")).prediction["text"] == ""


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_fill(both, family):
    model, oracle = both(family, "masked_lm")
    outputs, tokens = oracle(text := "It is [MASK] past [MASK].")
    expected = outputs.logits[tokens["input_ids"] == model.bundle.vocabulary.mask].softmax(1).topk(2).values
    found = [[each["confidence"] for each in mask] for mask in model.predict(text, top=2).alternatives]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert len(model.predict(f"[MASK] {LONG} [MASK]").prediction) == 2
    with pytest.raises(loomlet.LoomletError, match="'Mai' has none"):
        model.predict("Mai")


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_embed(both, family):
    model, oracle = both(family, None)
    states = oracle(TEXTS[1])[0].last_hidden_state[0]
    pooled = {"first": states[0], "last": states[-1], "mean": states.mean(0), "max": states.amax(0)}
    for pooling, expected in pooled.items():
        vectors = model.embed(["", LONG, *TEXTS], pooling=pooling)
        assert (vectors.shape, vectors.dtype, np.isfinite(vectors).all()) == ((5, 32), np.float32, True)
        np.testing.assert_allclose(vectors[3], expected, atol=1e-4)
        np.testing.assert_array_equal(vectors[3], model.embed(TEXTS[1], pooling=pooling))
    assert np.linalg.norm(model.embed(LONG, normalise=True)) == pytest.approx(1)
    assert not np.array_equal(*model.embed([LONG + "zwei", LONG + "Mai"]))
    assert model.embed([]).shape == (0, 32)


@pytest.mark.parametrize("library", [pandas, polars])
def test_frames(tiny_checkpoint, library):
    model = loomlet.load(tiny_checkpoint("bert", "classify"))
    frame = library.DataFrame({"id": [1, 2, 3, 4], "text": [*TEXTS, None], "other": ["a", "b", "c", "d"]})
    assert model.predict(frame) == model.predict([*TEXTS, ""])
    assert model.predict(frame, text=["other", 2])[0] == model.predict(("a", TEXTS[0]))
    assert model.predict(frame[:0]) == []
    np.testing.assert_array_equal(model.embed(frame), model.embed([*TEXTS, ""]))
    with pytest.raises(loomlet.LoomletError, match="The DataFrame has no column called 'body'"):
        model.predict(frame, text="body")


@pytest.mark.parametrize(
    ("family", "head", "inputs", "options", "message"),
    [
        ("bert", None, "a", {}, "Use `embed`"),
        ("gpt2", "lm", "a", {}, "language model"),
        ("bert", "classify", "a", {"task": "tag"}, "one of: classify"),
        ("bert", "classify", "a", {"abstain": 0}, "--abstain does not apply"),
        ("bert", "classify", [None], {}, "valid string"),
        ("bert", "answer", ["a"], {}, "a pair of texts"),
    ],
)
def test_mistakes(tiny_checkpoint, family, head, inputs, options, message):
    with pytest.raises(loomlet.LoomletError, match=message):
        loomlet.load(tiny_checkpoint(family, head)).predict(inputs, **options)


def test_a_frames_other_columns_may_hold_anything(both, capsys):
    model, _ = both("bert", "classify")
    odd = {"key": uuid.UUID(int=7), "file": Path("a"), "raw": b"\xff", "month": pandas.Period("2024-01")}
    frame = pandas.DataFrame(
        {"text": TEXTS, "band": pandas.cut([1, 2, 3], 2), "list": [[pandas.NA, {Path(): 1}]] * 3} | odd
    )
    assert model.predict(frame, top=np.int64(2)) == model.predict(TEXTS, top=2)
    assert "the text is in column text" in capsys.readouterr().err
    assert model.predict(polars.DataFrame({"text": TEXTS, "raw": [b"\xff"] * 3})) == model.predict(TEXTS)


def test_a_long_candidate_ranks_by_its_best_part(hub_model):
    model, query = loomlet.load(hub_model("cross-encoder/ms-marco-MiniLM-L6-v2")), "Who invented the telephone?"
    right, wrong = f"Bell invented the telephone in 1876. {LONG * 8}", "Edison invented the light bulb."
    assert model.predict((query, right)).prediction > model.predict((query, wrong)).prediction
