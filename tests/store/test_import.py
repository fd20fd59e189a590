"""An imported model equals the original. transformers is the oracle."""

import json
import os
import subprocess
import sys

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from loomlet import LoomletError, ops
from loomlet.api.info import info
from loomlet.models.block import Packed
from loomlet.packing import Ragged
from loomlet.store.opening import open_model

AWKWARD = [
    "Ein Hund läuft über die Straße.",
    "  Two  spaces,\ta tab\nand a line; don't SHOUT!  ",
    "naïve cafe\u0301 ﬁ ½ İstanbul 你好世界 🙂👍🏽 \u200b\x00\xa0end",
    "a [MASK] b <mask> c [SEP] </s> <|endoftext|> <unk>d",
    "x" * 120,
    "",
]
ENCODER_HEADS = [None, "masked_lm", "classify", "similarity", "tag", "answer"]
HEADS = {
    "gpt2": [None, "lm", "classify", "similarity", "tag", "answer"],
    "openai-gpt": [None, "lm", "classify"],
    "bert": [*ENCODER_HEADS, "pretraining", "next_sentence"],
    **dict.fromkeys(["distilbert", "roberta", "xlm-roberta"], ENCODER_HEADS),
}


def loaded(model):
    stored = open_model(model)
    weights = stored.weights()
    assert all(weight.is_contiguous() and weight.dtype == torch.float32 for weight in weights.values())
    stored.bundle.network.assign(weights).to("cpu")
    return stored.bundle


def original(folder):
    name = json.loads((folder / "config.json").read_text())["architectures"][0]
    return getattr(transformers, name).from_pretrained(folder, dtype=torch.float32).eval()


@torch.no_grad()
def difference(model):
    """The largest between our outputs and transformers', for a pair of texts."""
    bundle, oracle = loaded(model), original(open_model(model).files[0].parent)
    encoding, config = bundle.vocabulary.tokenizer.encode("A dog runs.", "Der Mann liest ein Buch."), bundle.config
    ids, pack = Ragged.of([encoding.ids]).on(torch.device("cpu"))
    segments = torch.tensor(encoding.type_ids) if config.model.segments > 1 else None
    theirs = oracle(ids[None], **({} if segments is None else {"token_type_ids": segments[None]}))
    with ops.Engine().running():
        states = bundle.network.decode(ids, Packed(pack), segments)
        ours = {head: bundle.network.outputs(head, states) for head in config.heads}
    if "last_hidden_state" in theirs:
        return (states - theirs.last_hidden_state[0]).abs().max()
    if "start_logits" in theirs:
        expected = [torch.stack([theirs.start_logits[0], theirs.end_logits[0]], 1)]
    else:
        expected = [value[0] for key, value in theirs.items() if key.endswith("logits")]
    assert ours
    read = -1 if config.causal else 0
    pairs = zip(ours.values(), expected, strict=False)  # BertForMaskedLM leaves its second head out
    return max(((mine if logits.dim() == 2 else mine[read]) - logits).abs().max() for mine, logits in pairs)


def assert_same_tokens(model, texts=AWKWARD):
    stored = open_model(model)
    vocabulary, oracle = stored.bundle.vocabulary, transformers.AutoTokenizer.from_pretrained(stored.files[0].parent)
    assert vocabulary.encode(texts) == oracle(texts, add_special_tokens=False).input_ids
    assert vocabulary.mask == oracle.mask_token_id
    for text in texts:
        assert vocabulary.tokenizer.encode(text).ids == oracle(text).input_ids
        ours, theirs = vocabulary.tokenizer.encode(text, "A dog."), oracle(text, "A dog.", return_token_type_ids=True)
        assert ours.ids == theirs.input_ids
        assert stored.bundle.config.causal or ours.type_ids == theirs.token_type_ids


@pytest.mark.parametrize(("family", "head"), [(family, head) for family in HEADS for head in HEADS[family]])
def test_every_family_and_head_gives_the_original_outputs(tiny_checkpoint, family, head):
    folder = tiny_checkpoint(family, head)
    bare = ["lm"] if "gpt" in family else []
    expected = {None: bare, "pretraining": ["masked_lm", "next_sentence"]}.get(head, [head])
    assert list(open_model(folder).bundle.config.heads) == expected
    assert difference(folder) < 2e-5


@pytest.mark.parametrize("family", HEADS)
def test_every_family_gives_the_original_tokens(tiny_checkpoint, family):
    assert_same_tokens(tiny_checkpoint(family))


def amend(path, **changes):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def rewrite(folder, change):
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    save_file(change(tensors), folder / "model.safetensors", {"format": "pt"})


def assert_same_weights(folder, expected):
    torch.testing.assert_close(open_model(folder).weights(), expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("family", "head", "config"),
    [
        ("gpt2", "lm", {"tie_word_embeddings": False, "n_inner": 40, "activation_function": "relu"}),
        ("gpt2", "classify", {"tie_word_embeddings": False, "layer_norm_epsilon": 0.1}),
        ("bert", "masked_lm", {"tie_word_embeddings": False, "hidden_act": "gelu_new"}),
        ("roberta", "masked_lm", {"tie_word_embeddings": False}),
        ("distilbert", "masked_lm", {"tie_word_embeddings": False, "sinusoidal_pos_embds": True}),
    ],
)
def test_unusual_settings_give_the_original_outputs(tiny_checkpoint, family, head, config):
    assert difference(tiny_checkpoint(family, head, **config)) < 2e-5


@pytest.mark.parametrize(
    "name",
    ["distilbert/distilgpt2", "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"],
)
def test_real_checkpoints_give_the_original_outputs(hub_model, name):
    assert_same_tokens(hub_model(name))
    assert difference(name) < 5e-4


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("tied", [True, False])
@torch.no_grad()
def test_marian_gives_the_original_logits(tiny_checkpoint, shared, tied):
    folder = tiny_checkpoint("marian", "translate", share_encoder_decoder_embeddings=shared, tie_word_embeddings=tied)
    bundle = loaded(folder)
    (ids,), prefix = bundle.source.encode(["Ein Hund läuft."]), [bundle.target.start, 9, 30, 12]
    source, target = (Ragged.of([side]).on(torch.device("cpu")) for side in (bundle.source.source(ids), prefix))
    with ops.Engine().running():
        network = bundle.network
        logits = network.logits(network.decode(target[0], Packed(target[1], network.encode(*source))))
    expected = original(folder)(source[0][None], decoder_input_ids=target[0][None]).logits[0]
    torch.testing.assert_close(logits, expected, atol=2e-5, rtol=0)


def test_marian_gives_the_original_tokens(tiny_checkpoint):
    folder = tiny_checkpoint("marian", "translate")
    bundle, oracle = open_model(folder).bundle, transformers.MarianTokenizer.from_pretrained(folder)
    source, target, texts = bundle.source, bundle.target, [*AWKWARD, ">>fr<< Ein Hund", ">>xx<<Hund", "a >>fr<< b"]
    assert [source.source(ids) for ids in source.encode(texts)] == oracle(texts).input_ids
    for ids in oracle(text_target=texts).input_ids:
        assert target.decode(ids) == oracle.decode(ids, skip_special_tokens=True)
    assert (target.start, target.end, target.unwritable) == (oracle.pad_token_id, 0, [oracle.pad_token_id])

    (whole,) = source.encode([">>fr<< Der Hund"])
    assert source.direction(">>fr<< Der Hund") == (whole[:1], "Der Hund")
    assert sum(map(source.starts_word, whole)) == 2


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("bert", {}),
        ("bert", {"do_lower_case": False, "tokenize_chinese_chars": False}),
        ("distilbert", {"strip_accents": False, "additional_special_tokens": ["<mask>"]}),
        ("gpt2", {}),
        ("gpt2", {"add_prefix_space": True, "pad_token": "[SEP]"}),
        ("openai-gpt", {}),
        ("roberta", {"mask_token": {"__type": "AddedToken", "content": "<mask>", "lstrip": True}}),
    ],
)
def test_the_older_tokenizer_files_give_the_original_tokens(tiny_checkpoint, family, settings):
    folder = tiny_checkpoint(family, vocab_size=500)
    tokenizer = open_model(folder).bundle.vocabulary.tokenizer
    tokenizer.model.save(str(folder))
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    amend(folder / "added_tokens.json", spaces=tokenizer.get_vocab_size())
    assert_same_tokens(folder)


def test_the_tokenizers_own_truncation_and_padding_are_off(tiny_checkpoint):
    folder = tiny_checkpoint("bert")
    tokenizer = open_model(folder).bundle.vocabulary.tokenizer
    expected = tokenizer.encode(AWKWARD[0]).ids
    tokenizer.enable_truncation(4)
    tokenizer.enable_padding(length=99)
    tokenizer.save(str(folder / "tokenizer.json"))
    assert open_model(folder).bundle.vocabulary.tokenizer.encode(AWKWARD[0]).ids == expected


@pytest.mark.parametrize(("family", "marker"), [("gpt2", 0), ("openai-gpt", None), ("bert", None)])
def test_start_and_end(tiny_checkpoint, family, marker):
    vocabulary = open_model(tiny_checkpoint(family, bos_token_id=50256, eos_token_id=50256)).bundle.vocabulary
    assert vocabulary.start == vocabulary.end == marker


@pytest.mark.parametrize("layout", ["shards", "pickle", "old pickle", "pickled shards"])
def test_every_layout_gives_the_same_weights(tiny_checkpoint, layout):
    folder = tiny_checkpoint("bert", "pretraining")
    expected, model = open_model(folder).weights(), original(folder)
    tensors = {name: tensor.clone() for name, tensor in model.state_dict().items()}  # tied ones under every alias
    (folder / "model.safetensors").unlink()
    if layout == "shards":
        model.save_pretrained(folder, max_shard_size="30KB")
    elif layout == "pickled shards":
        places = {name: f"{i % 2}.bin" for i, name in enumerate(tensors)}
        for shard in "0.bin", "1.bin":
            torch.save({name: tensors[name] for name in tensors if places[name] == shard}, folder / shard)
        amend(folder / "pytorch_model.bin.index.json", weight_map=places)
    else:
        torch.save(tensors, folder / "pytorch_model.bin", _use_new_zipfile_serialization=layout == "pickle")
    if layout == "old pickle" and torch.__version__ >= "2.16":
        with pytest.raises(LoomletError, match=r"before PyTorch 1\.6"):
            open_model(folder)
        return
    assert (len(open_model(folder).files) > 1) == ("shards" in layout)
    assert_same_weights(folder, expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_old_names_and_half_precision_load(tiny_checkpoint, dtype):
    def old(name):
        return name.removeprefix("bert.").replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    folder = tiny_checkpoint("bert", "pretraining")
    expected = {name: tensor.to(dtype).float() for name, tensor in open_model(folder).weights().items()}
    rewrite(folder, lambda tensors: {old(name): tensor.to(dtype) for name, tensor in tensors.items()})
    amend(folder / "config.json", architectures=None)
    assert_same_weights(folder, expected)


def test_tensors_that_do_not_fit_are_all_reported(tiny_checkpoint):
    def change(tensors):
        tensors["extra.weight"] = tensors.pop("classifier.weight")
        return tensors | {"bert.pooler.dense.bias": torch.zeros(3)}

    rewrite(folder := tiny_checkpoint("bert", "classify"), change)
    with pytest.raises(
        LoomletError, match=r"Missing: classifier.weight. Left over: extra.weight.*is \[3\], not \[32\]"
    ):
        open_model(folder)


def test_tied_tensors_must_be_equal(tiny_checkpoint):
    folder = tiny_checkpoint("gpt2", "lm", tie_word_embeddings=False)
    amend(folder / "config.json", tie_word_embeddings=True)
    with pytest.raises(LoomletError, match="tie_word_embeddings"):
        open_model(folder).weights()


@pytest.mark.parametrize(
    ("family", "head", "change", "message"),
    [
        ("bert", None, {"model_type": "t5"}, "t5.*gpt2, openai-gpt"),
        ("bert", None, {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("bert", None, {"is_decoder": True}, "is_decoder"),
        ("bert", None, {"hidden_act": "mish"}, "mish"),
        ("bert", None, {"auto_map": {"AutoModel": "code.Model"}}, "never runs"),
        ("bert", None, {"architectures": ["BertForMultipleChoice"]}, "MultipleChoice"),
        ("bert", None, {"architectures": ["BertForQuestionAnswering"]}, "Missing: qa_outputs"),
        ("bert", None, {"num_hidden_layers": 1}, "Left over: encoder.layer.1"),
        ("bert", None, {"vocab_size": 50}, "only 50 tokens"),
        ("bert", None, {"hidden_size": "wide"}, "width cannot be"),
        ("bert", "classify", {"problem_type": "regression"}, "problem_type"),
        ("roberta", "masked_lm", {"hidden_act": "relu"}, "hidden_act"),
        ("gpt2", "lm", {"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by"),
        ("gpt2", "lm", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("marian", "translate", {"normalize_before": True}, "normalize_before"),
        ("marian", "translate", {"decoder_attention_heads": 4}, "decoder_attention_heads"),
        ("marian", "translate", {"vocab_size": 50}, "one of its 50 ids"),
    ],
)
def test_what_we_cannot_compute_is_refused(tiny_checkpoint, family, head, change, message):
    folder = tiny_checkpoint(family, head)
    amend(folder / "config.json", **change)
    with pytest.raises(LoomletError, match=message):
        open_model(folder)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json", "tokenizer_config.json"])
def test_a_truncated_file_is_named(tiny_checkpoint, name):
    path = tiny_checkpoint("bert") / name
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(LoomletError, match=f"{name} is damaged"):
        open_model(path.parent)


def test_a_pickle_runs_no_code(tiny_checkpoint, tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    folder = tiny_checkpoint("bert")
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Code()}, folder / "pytorch_model.bin")
    with pytest.raises(LoomletError, match="could run code"):
        open_model(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("path", ["../elsewhere.safetensors", "{}/elsewhere.safetensors"])
def test_a_shard_outside_the_folder_is_refused(tiny_checkpoint, path):
    folder = tiny_checkpoint("bert")
    (folder / "model.safetensors").replace(folder.parent / "elsewhere.safetensors")
    amend(folder / "model.safetensors.index.json", weight_map={"any": path.format(folder.parent)})
    with pytest.raises(LoomletError, match="outside"):
        open_model(folder)


def as_sentence_model(folder, pooling, last="Normalize", place="1_Pooling"):
    modules = {"Transformer": "", "Pooling": place, last: "2"}
    listed = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in modules.items()]
    (folder / "modules.json").write_text(json.dumps(listed))
    amend(folder / "1_Pooling/config.json", **pooling)
    amend(folder / "sentence_bert_config.json", max_seq_length=20, do_lower_case=True)
    return folder


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, "first"),
        ({"pooling_mode_lasttoken": True}, "last"),
        ({"pooling_mode": "max"}, "max"),
    ],
)
def test_sentence_settings_are_read(tiny_checkpoint, pooling, expected):
    bundle = open_model(as_sentence_model(tiny_checkpoint("roberta"), pooling)).bundle
    assert bundle.config.embedding.settings() == {"pooling": expected, "trained": True, "normalise": True, "window": 20}
    assert bundle.vocabulary.encode(["A DOG"]) == bundle.vocabulary.encode(["a dog"])


@pytest.mark.parametrize(
    ("pooling", "options", "message"),
    [
        ({"pooling_mode_mean_sqrt_len_tokens": True}, {}, "mean_sqrt_len"),
        ({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}, {}, r"cls\+max"),
        ({"pooling_mode": "mean"}, {"last": "Dense"}, "Dense"),
        ({"pooling_mode": "mean"}, {"place": "../1_Pooling"}, "outside"),
    ],
)
def test_other_sentence_settings_are_refused(tiny_checkpoint, pooling, options, message):
    with pytest.raises(LoomletError, match=message):
        open_model(as_sentence_model(tiny_checkpoint("bert"), pooling, **options))


def test_info_describes_an_imported_model(tiny_checkpoint):
    facts = info(str(tiny_checkpoint("bert", "classify")), None, "fp32", None)
    assert (facts["task"], facts["labels"], facts["width"]) == ("classify", "bad, fair, good", 32)


def test_opening_a_cached_model_imports_no_other_library(hub_model):
    name = hub_model("sentence-transformers/all-MiniLM-L6-v2")
    code = f"import sys, loomlet.store.opening as o; o.open_model({name!r}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"transformers", "sentencepiece", "ctranslate2", "huggingface_hub.file_download"} & set(modules)
