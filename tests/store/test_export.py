"""CTranslate2 gives the same translations from an exported model."""

import json
import sys

import ctranslate2
import pytest
import torch
import transformers
from tokenizers import Tokenizer

import loomlet
from loomlet import LoomletError
from loomlet.api.export import export
from loomlet.config.generation import DecodingConfig
from loomlet.config.model import ModelConfig
from loomlet.data.vocabulary import learn_subwords, learn_words
from loomlet.models.first_weights import initialise
from loomlet.store.folder import Bundle, FolderConfig


def greedy(folder, tokens, **options):
    banned = json.loads((folder / "config.json").read_text("utf-8"))["suppress_sequences"]
    translator = ctranslate2.Translator(str(folder), compute_type="float32", intra_threads=1)
    results = translator.translate_batch(tokens, beam_size=1, suppress_sequences=banned, **options)
    return [result.hypotheses[0] for result in results]


def assert_same_translations(model, out, texts, **options):
    export(model, "ctranslate2", out)
    target = Tokenizer.from_file(str(out / "tokenizer.json"))
    source = Tokenizer.from_file(str(path)) if (path := out / "source_tokenizer.json").exists() else target
    outputs = greedy(out, [source.encode(text).tokens for text in texts], **options)
    theirs = [target.decode([target.token_to_id(token) for token in output]).strip() for output in outputs]
    ours = loomlet.load(model, precision="fp32").translate(texts, beam=1)
    assert [" ".join(text.splitlines()) for text in theirs] == ours


def test_a_trained_model_translates_the_same(trained, pairs, tmp_path):
    assert_same_translations(trained, tmp_path, [source for source, _ in pairs[:100]])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"norm_first": True, "activation": "gelu_tanh", "norm_eps": 0.1, "positions": "sinusoidal_halves"},
        {"tie_embeddings": False, "output_bias": True, "activation": "swish", "scale_embeddings": False},
        {"positions": "learned", "first_position": 2, "segments": 2, "embedding_norm": True, "activation": "gelu"},
        {"words": True, "tie_embeddings": False, "norm_first": True, "embedding_norm": True},
    ],
    ids=str,
)
def test_every_shape_translates_the_same(settings, pairs, tmp_path):
    sources, targets = map(list, zip(*pairs[:100], strict=True))
    shape = {"width": 24, "heads": 3, "ffn_width": 40, "layers": 3, "decoder_layers": 2, "max_positions": 40} | settings
    words = shape.pop("words", False)
    sides = [learn_words(sources, None), learn_words(targets, None)] if words else [learn_subwords(sources, 500)] * 2
    config = FolderConfig(model=ModelConfig(**shape), decoding=DecodingConfig(), joint_vocabulary=not words, longest=39)
    bundle, generator = Bundle.blank(config, *sides), torch.Generator().manual_seed(0)
    initialise(bundle.network, config.model, seed=0)
    weights = bundle.network.state_dict()
    bundle.save(tmp_path, {k: v + 0.2 * torch.randn(v.shape, generator=generator) for k, v in weights.items()})
    assert_same_translations(tmp_path, tmp_path / "out", sources[:8], max_decoding_length=40)


@pytest.mark.parametrize("tied", [True, False])
def test_marian_translates_as_in_transformers(tiny_checkpoint, tmp_path, tied):
    folder = tiny_checkpoint("marian", "translate", tie_word_embeddings=tied, forced_eos_token_id=None)
    export(folder, "ctranslate2", tmp_path)
    tokenizer, text = transformers.MarianTokenizer.from_pretrained(folder), ">>fr<< Der Hund läuft."
    options = {"max_new_tokens": 12, "min_new_tokens": 12, "bad_words_ids": [[tokenizer.pad_token_id]]}
    ids = transformers.MarianMTModel.from_pretrained(folder).generate(**tokenizer(text, return_tensors="pt"), **options)
    (tokens,) = greedy(tmp_path, [tokenizer.tokenize(text)], max_decoding_length=12, min_decoding_length=12)
    assert tokenizer.convert_tokens_to_ids(tokens) == ids[0, 1:].tolist()
    assert (tmp_path / "source.spm").read_bytes() == (folder / "source.spm").read_bytes()


def test_what_cannot_be_exported_is_refused(tiny_checkpoint, tmp_path, monkeypatch):
    marian, out = tiny_checkpoint("marian", "translate"), tmp_path / "out"
    with pytest.raises(LoomletError, match="not a translator"):
        export(tiny_checkpoint("gpt2", "lm"), "ctranslate2", out)
    with pytest.raises(LoomletError, match="Choose huggingface or ctranslate2"):
        export(marian, "onnx", out)
    with pytest.raises(LoomletError, match="not an empty folder"):
        export(marian, "ctranslate2", marian)
    with pytest.raises(LoomletError, match="cannot be written"):
        export(marian, "ctranslate2", marian / "config.json" / "out")
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(LoomletError, match="pip install"):
        export(marian, "ctranslate2", out)
    assert not out.exists()
