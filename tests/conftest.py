# ruff: noqa: E402
from loomlet.cli.start_up import defer_imports

defer_imports()  # as short commands do, so that on Python 3.15 every test also tries its code with lazy imports

import functools
import io
import json
import subprocess
import sys

import pytest
import tokenizers
import torch

import loomlet
from loomlet import ops
from loomlet.config.hardware import Hardware
from loomlet.config.model import ModelConfig
from loomlet.data.phrases import phrase_pairs
from loomlet.data.text_vocabularies import BERT_MARKERS
from loomlet.models.first_weights import initialise
from loomlet.models.translator import EncoderDecoder
from loomlet.runtime.choice import choose
from loomlet.store.opening import locate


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


ARCHITECTURES = {
    None: "Model",
    "lm": "LMHeadModel",
    "masked_lm": "ForMaskedLM",
    "pretraining": "ForPreTraining",
    "next_sentence": "ForNextSentencePrediction",
    "classify": "ForSequenceClassification",
    "similarity": "ForSequenceClassification",
    "tag": "ForTokenClassification",
    "answer": "ForQuestionAnswering",
    "translate": "MTModel",
}
LABELS = {
    "classify": ["bad", "fair", "good"],
    "similarity": ["LABEL_0"],
    "tag": ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"],
}
GPT_SHAPE = {"n_embd": 32, "n_head": 2, "n_layer": 2, "n_positions": 64}
BERT_SHAPE = {"hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 48}
ROBERTA_SHAPE = BERT_SHAPE | {"max_position_embeddings": 66, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
MARIAN_SHAPE = {"d_model": 32, "max_position_embeddings": 64, "activation_function": "swish", "scale_embedding": True}
for side in "encoder", "decoder":
    MARIAN_SHAPE |= {f"{side}_layers": 2, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 48}
FAMILIES = {  # what transformers' class names start with, and a shape with 64 positions
    "gpt2": ("GPT2", GPT_SHAPE),
    "openai-gpt": ("OpenAIGPT", GPT_SHAPE),
    "bert": ("Bert", BERT_SHAPE | {"max_position_embeddings": 64}),
    "distilbert": (
        "DistilBert",
        {"dim": 32, "n_heads": 2, "n_layers": 2, "hidden_dim": 48, "max_position_embeddings": 64},
    ),
    "roberta": ("Roberta", ROBERTA_SHAPE),
    "xlm-roberta": ("XLMRoberta", ROBERTA_SHAPE),
    "marian": ("Marian", MARIAN_SHAPE),
}


def learn_tokenizer(family, pairs, folder):
    """One of transformers' tokenizers with a few hundred tokens, which cover printable ASCII."""
    import transformers

    letters = " ".join(f"{chr(code)} a{chr(code)}" for code in range(33, 127))
    sides = [[*side, letters] for side in zip(*pairs[:300], strict=True)]
    if family == "marian":
        import sentencepiece

        pieces = ["</s>", "<unk>", ">>fr<<", ">>es<<"]
        for name, texts in zip(["source.spm", "target.spm"], sides, strict=True):
            model = io.BytesIO()
            options = {"vocab_size": 200, "hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1}
            sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(texts), model_writer=model, **options)
            (folder / name).write_bytes(model.getvalue())
            side = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
            pieces += sorted(side.id_to_piece(i) for i in range(3, len(side)))
        ids = {piece: i for i, piece in enumerate(dict.fromkeys([*pieces, "<pad>"]))}
        (folder / "vocab.json").write_text(json.dumps(ids))
        return transformers.MarianTokenizer(*(str(folder / n) for n in ["source.spm", "target.spm", "vocab.json"]))

    # These trainers would number the pieces of one letter at random, and break ties by those numbers.
    signs = sorted(set("".join(sides[0] + sides[1]).lower()) - set(" äöü"))
    five = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if family in ("gpt2", "roberta"):
        learner, options = (
            tokenizers.ByteLevelBPETokenizer(),
            {"special_tokens": five if family == "roberta" else ["<|endoftext|>"]},
        )
    elif family == "openai-gpt":
        learner, options = tokenizers.CharBPETokenizer(lowercase=True), {}
        options["special_tokens"] = ["<unk>", *(f"{sign}</w>" for sign in signs)]
    elif family == "xlm-roberta":
        learner, options = tokenizers.SentencePieceUnigramTokenizer(), {"special_tokens": five, "unk_token": "<unk>"}
    else:
        learner, options = tokenizers.BertWordPieceTokenizer(), {}
        options["special_tokens"] = [*BERT_MARKERS, *(f"##{sign}" for sign in signs if sign.isalnum())]
    learner.train_from_iterator(sides[0] + sides[1], vocab_size=400, show_progress=False, **options)
    model = json.loads(learner.to_str())["model"]
    lists = {"vocab": model["vocab"]}
    if family == "xlm-roberta":
        lists["vocab"] = [*map(tuple, model["vocab"][:5] + sorted(model["vocab"][5:]))]
    if "merges" in model:
        lists["merges"] = [*map(tuple, model["merges"])]
    if family in ("roberta", "xlm-roberta"):
        lists["mask_token"] = tokenizers.AddedToken("<mask>", lstrip=True, special=True, normalized=False)
    return getattr(transformers, f"{FAMILIES[family][0]}Tokenizer")(**lists)


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory, pairs):
    """`tiny_checkpoint(family, head, **config)`: a new folder that transformers wrote, with random weights.

    The head is a key of ARCHITECTURES, and the config takes transformers' names. `id2label` sets the labels.
    """
    import transformers

    transformers.logging.disable_progress_bar()

    @functools.cache
    def tokenizer_of(family):
        return learn_tokenizer(family, pairs, tmp_path_factory.mktemp("pieces"))

    def make(family, head=None, **config):
        folder, tokenizer, (name, shape) = tmp_path_factory.mktemp(family), tokenizer_of(family), FAMILIES[family]
        settings = shape | {"vocab_size": len(tokenizer)}
        settings |= {key: getattr(tokenizer, key) for key in ("bos_token_id", "eos_token_id", "pad_token_id")}
        if family == "marian":
            settings["decoder_start_token_id"] = tokenizer.pad_token_id
        if head in LABELS:
            settings["id2label"] = dict(enumerate(LABELS[head]))
        with torch.random.fork_rng(), torch.no_grad():
            torch.manual_seed(0)
            settings = getattr(transformers, f"{name}Config")(**settings | config)
            model = getattr(transformers, name + ARCHITECTURES[head])(settings)
            for key, weight in model.state_dict().items():  # so that biases and gains matter too
                if weight.is_floating_point() and "embed_positions" not in key and not key.endswith(".attn.bias"):
                    weight += 0.1 * torch.randn(weight.shape)
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def hub_model():
    """`hub_model(name)` gives the name back once the model is in the cache, or skips the test."""

    def fetch(name):
        try:
            locate(name)
        except loomlet.LoomletError as error:
            if "could not be fetched" not in str(error):
                raise
            pytest.skip(str(error))
        return name

    return fetch
