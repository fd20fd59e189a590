"""An imported model equals the original. transformers is the oracle."""

import json

import pytest
import torch
import transformers

from loomlet import ops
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
    stored.bundle.network.load_state_dict(weights, assign=True)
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
