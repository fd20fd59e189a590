"""A checkpoint's tokenizer, from `tokenizer.json` or from the older files, as `tokenizer_config.json` amends it."""

from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from loomlet.config.schema import Settings
from loomlet.data.pretrained import Pretrained
from loomlet.errors import LoomletError

from ..documents import read_json, reading
from ..folder import PIECES, TOKENIZER
from .family import Family, unsupported

MARIAN_FILES = *PIECES, "vocab.json"
TARGET_VOCABULARY = "target_vocab.json"  # of a Marian model whose sides have their own
TOKENIZER_FILES = MARIAN_FILES, (TOKENIZER,), ("vocab.txt",), ("vocab.json", "merges.txt")  # any one set will do
CLASSES = {
    "BertTokenizer": "wordpiece",
    "DistilBertTokenizer": "wordpiece",
    "ElectraTokenizer": "wordpiece",
    "OpenAIGPTTokenizer": "gpt",
    "GPT2Tokenizer": "gpt2",
    "RobertaTokenizer": "roberta",
}
MARKERS: dict[str, dict[str, Any]] = {
    "wordpiece": {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"},
    "gpt": {"unk": "<unk>"},
    "gpt2": dict.fromkeys(["bos", "eos", "unk"], "<|endoftext|>"),
    "roberta": {"cls": "<s>", "sep": "</s>", "unk": "<unk>", "pad": "<pad>"}
    | {"mask": {"content": "<mask>", "lstrip": True}},
}
NORMALISING = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


def read_vocabulary(folder: Path, family: Family, model: Settings, lower: bool) -> Pretrained:
    settings = read_json(folder / "tokenizer_config.json", optional=True)
    if "added_tokens_decoder" not in settings:  # which took the place of this file
        settings |= read_json(folder / "special_tokens_map.json", optional=True)
    name = (settings.get("tokenizer_class") or model.get("tokenizer_class") or "").removesuffix("Fast")
    kind = CLASSES.get(name, family.tokenizer)
    named = {key.removesuffix("_token"): value for key, value in settings.items() if key.endswith("_token")}
    named = {role: token for role, token in named.items() if isinstance(token, str | dict)}
    markers = {role: _token(token, special=True) for role, token in (MARKERS[kind] | named).items()}

    if (folder / TOKENIZER).exists():
        with reading(folder / TOKENIZER):
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
    elif name and name not in CLASSES:
        raise unsupported(folder, "tokenizer_class", name, f"a {TOKENIZER}, or one of {', '.join(CLASSES)}")
    else:
        tokenizer = _from_lists(folder, kind, markers)
    _add_tokens(tokenizer, folder, settings, markers, set(named))
    _amend(tokenizer, settings, lower)

    ids = {role: tokenizer.token_to_id(token.content) for role, token in markers.items()}
    if not family.causal:
        if not tokenizer.num_special_tokens_to_add(False):
            tokenizer.post_processor = _framing(tokenizer, kind, markers, bool(settings.get("add_prefix_space")))
        return Pretrained(tokenizer, None, None, ids.get("mask"))
    for role in "bos", "eos":  # a model trained with a new vocabulary often keeps GPT-2's 50256 in its config
        if model.get(f"{role}_token_id") in range(model["vocab_size"]):
            ids[role] = model[f"{role}_token_id"]
    return Pretrained(tokenizer, ids.get("bos"), ids.get("eos"))


def _from_lists(folder: Path, kind: str, markers: dict[str, AddedToken]) -> Tokenizer:
    names = ["vocab.txt"] if kind == "wordpiece" else ["vocab.json", "merges.txt"]
    if not all((folder / name).is_file() for name in names):
        raise LoomletError(
            f"{folder} has no {TOKENIZER}, nor {' and '.join(names)}. Write one there with transformers: "
            "AutoTokenizer.from_pretrained(...).save_pretrained(folder)."
        )
    paths, unknown = [str(folder / name) for name in names], markers["unk"].content
    if kind == "wordpiece":
        tokenizer = Tokenizer(models.WordPiece.from_file(*paths, unk_token=unknown))
        tokenizer.decoder = decoders.WordPiece()
    elif kind == "gpt":
        tokenizer = Tokenizer(models.BPE.from_file(*paths, unk_token=unknown, end_of_word_suffix="</w>"))
        tokenizer.decoder = decoders.BPEDecoder()
    else:
        tokenizer = Tokenizer(models.BPE.from_file(*paths))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        return tokenizer
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    if tokenizer.token_to_id(unknown) is None:
        raise LoomletError(f"{paths[0]} lacks {unknown}, so it is damaged or incomplete; copy or download it again.")
    return tokenizer


def _framing(tokenizer: Tokenizer, kind: str, markers: dict[str, AddedToken], spaced: bool) -> processors.PostProcessor:
    ids = tokenizer.get_vocab()
    sep, cls = ((markers[role].content, ids[markers[role].content]) for role in ("sep", "cls"))
    if kind == "roberta":
        return processors.RobertaProcessing(sep, cls, add_prefix_space=spaced)
    return processors.BertProcessing(sep, cls)


def _token(entry: str | Settings, special: bool) -> AddedToken:
    fields: Settings = {"content": entry} if isinstance(entry, str) else entry
    keys = "content", "single_word", "lstrip", "rstrip", "normalized", "special"
    fields = {"special": special, "normalized": not special} | fields
    return AddedToken(**{key: fields[key] for key in keys if key in fields})


def _add_tokens(
    tokenizer: Tokenizer, folder: Path, settings: Settings, markers: dict[str, AddedToken], named: set[str]
) -> None:
    """Those that are looked for in the text before it is cut, unless the tokenizer has them already."""
    extra = settings.get("additional_special_tokens") or settings.get("extra_special_tokens") or []
    extra = [_token(entry, special=True) for entry in (extra.values() if isinstance(extra, dict) else extra)]
    usual = [
        token for role, token in markers.items() if role in named or tokenizer.token_to_id(token.content) is not None
    ]
    specials = {token.content: token for token in [*usual, *extra]}
    older = read_json(folder / "added_tokens.json", optional=True)
    numbered = {index: specials.get(text) or _token(text, special=False) for text, index in older.items()}
    numbered |= {int(i): _token(entry, special=False) for i, entry in settings.get("added_tokens_decoder", {}).items()}
    present = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    new: dict[str, AddedToken] = {}
    for token in [*(numbered[index] for index in sorted(numbered)), *specials.values()]:
        new.setdefault(token.content, token)
    tokenizer.add_tokens([token for text, token in new.items() if text not in present])
    for index, token in numbered.items():
        if tokenizer.token_to_id(token.content) != index:
            raise LoomletError(
                f"The tokenizer files in {folder} disagree on the id of {token.content!r}. Save the tokenizer again."
            )


def _amend(tokenizer: Tokenizer, settings: Settings, lower: bool) -> None:
    tokenizer.no_truncation()
    tokenizer.no_padding()
    if isinstance(tokenizer.model, models.BPE):
        tokenizer.model.dropout = None
    if isinstance(tokenizer.normalizer, normalizers.BertNormalizer):
        for key in NORMALISING.keys() & settings.keys():
            setattr(tokenizer.normalizer, NORMALISING[key], settings[key])
    for step in tokenizer.pre_tokenizer, tokenizer.post_processor:
        if isinstance(step, pre_tokenizers.ByteLevel | processors.RobertaProcessing) and "add_prefix_space" in settings:
            step.add_prefix_space = bool(settings["add_prefix_space"])
    if lower:
        steps = [normalizers.Lowercase(), *([tokenizer.normalizer] if tokenizer.normalizer else [])]
        tokenizer.normalizer = normalizers.Sequence(steps)
