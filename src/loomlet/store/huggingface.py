"""Writing a single stack as a Hugging Face folder, by the tables that read such folders."""

import json
from copy import replace
from pathlib import Path

import torch
from tokenizers import models
from torch import Tensor

from loomlet.config.heads import EmbeddingConfig, HeadConfig, StackConfig
from loomlet.config.model import ModelConfig
from loomlet.config.schema import Settings, given
from loomlet.errors import LoomletError

from .bundles import StackBundle
from .folder import CONFIG, TOKENIZER
from .foreign.families import FAMILIES, GPT
from .foreign.family import Family
from .foreign.heads import ARCHITECTURES, CARRIED, OURS
from .foreign.pooling import MODULES, POOLINGS
from .naming import Table, source_of
from .tensors import WEIGHTS, write_tensors

CLASSES = {  # of two that fit, the first is taken
    "gpt2": "GPT2",
    "openai-gpt": "OpenAIGPT",
    "distilbert": "DistilBert",
    "bert": "Bert",
    "roberta": "Roberta",
    "xlm-roberta": "XLMRoberta",
}
ONE_SCORE = "similarity", "rank", "choose"  # each is a classifier with one output
IRRELEVANT = "decoder_layers", "dropout", "attention_dropout", "activation_dropout", "embedding_init"
Weights = dict[str, Tensor]


def write_huggingface(bundle: StackBundle, weights: Weights, heads: dict[str, HeadConfig], folder: Path) -> None:
    """`heads` is one of the model's, or none, or the two of BERT's pre-training."""
    kinds = ["classify" if head.kind in ONE_SCORE else head.kind for head in heads.values()]
    name, settings, model = _family(bundle, dict(zip(kinds, heads.values(), strict=True)))
    family, writes = FAMILIES[name], bool({"lm", "masked_lm"} & set(kinds))
    unwanted = ["heads.", *["output_bias", "embeddings.output"] * (not writes)]
    body = {key: x for key, x in weights.items() if not key.startswith(tuple(unwanted))}
    if model.segments and "stack.segments" not in body:
        body["stack.segments"] = torch.zeros(model.segments, model.width)
    table, tensors = family.table(model), dict[str, Tensor]()
    for kind, (task, head) in zip(kinds, heads.items(), strict=True):
        own = {key.split(".", 2)[2]: x for key, x in weights.items() if key.startswith(f"heads.{task}.")}
        own |= {"output_bias": body.pop("output_bias")} if kind == "masked_lm" else {}
        _calibrate(own, head)
        if family.causal and kind == "classify":
            _move_bias(own, body, f"stack.blocks.{model.layers - 1}.after_ffn.bias")
        tensors |= _renamed(own, family.heads[kind].names)
        settings |= _head_settings(head)
        if carried := given({key: head.settings()[key] for key in ("window", *CARRIED.get(head.kind, ()))}):
            settings[OURS] = {"similarity" if head.kind in ONE_SCORE else head.kind: carried}
    inner = _renamed(body, table) | {key: tensors.pop(key) for key in list(tensors) if key.startswith("pooler.")}
    tensors |= {family.prefix * bool(heads and key != family.output) + key: x for key, x in inner.items()}

    endings = (end for end, kind in ARCHITECTURES.items() if kind == next(iter(kinds), None))
    ending = "ForPreTraining" if kinds[1:] else next(endings)
    tokens, names = _tokenizer_settings(bundle, settings)
    _write_json(folder / CONFIG, {"model_type": name, "architectures": [CLASSES[name] + ending]} | tokens | settings)
    _write_json(folder / "tokenizer_config.json", names)
    (folder / TOKENIZER).write_text(bundle.vocabulary.definition, encoding="utf-8")
    write_tensors(folder / WEIGHTS, tensors, {"format": "pt"})
    if not heads:
        _write_pooling(bundle.config.embedding, model, folder)


def _family(bundle: StackBundle, heads: dict[str, HeadConfig]) -> tuple[str, Settings, ModelConfig]:
    """One that, read back, would be this model; its settings; and the model as it sees it."""
    config, reasons = bundle.config, list[list[str]]()
    for head in heads.values():
        if head.reader != "token":
            setting = "pooling=token" if head.reader == "mean" else "pair_head=linear"
            raise LoomletError(
                f"transformers has no head that reads a text as this one does ({head.reader}). "
                f"To export it, train again with --set {setting}."
            )
        if head.symmetric:
            raise LoomletError("This head reads each pair in both orders, and transformers has none that does.")
    unigram = isinstance(bundle.vocabulary.tokenizer.model, models.Unigram)
    for name in (name for name in CLASSES if FAMILIES[name].causal == config.causal):
        family, model = FAMILIES[name], config.model
        if "segments" in family.keys and not model.segments:  # a table of zeros changes nothing
            model = replace(model, segments=2)
        settings = _settings(family, config, model)
        read = family.model_config(
            settings, name, tie_embeddings=model.tie_embeddings, output_bias="masked_lm" in heads
        )
        ours = replace(model, output_bias=model.output_bias and bool({"lm", "masked_lm"} & set(heads)))
        faults = [f"model.{key}={getattr(ours, key)}" for key in ours.differences(read) if key not in IRRELEVANT]
        faults += [
            f"this `{k}` head" for k, x in heads.items() if k not in family.heads or family.heads[k].hidden != x.hidden
        ]
        if not faults and not (name == "roberta" and unigram):
            return name, settings, model
        reasons += [faults] * bool(faults)
    fewest = min(reasons, key=len)
    raise LoomletError(f"No GPT or BERT of transformers has {' and '.join(fewest)}.")


def _settings(family: Family, config: StackConfig, model: ModelConfig) -> Settings:
    settings = {key: getattr(model, ours) for ours, (key, _) in family.keys.items()}
    fitting = (theirs for theirs, ours in family.activations.items() if ours == model.activation)
    fitting = (theirs for theirs in fitting if family is not GPT or "_" not in theirs)  # its code knows no others
    settings[family.keys["activation"][0]] = next(fitting, family.keys["activation"][1])
    if family.padded_positions:
        settings["pad_token_id"] = max(model.first_position - 1, 0)
        settings["max_position_embeddings"] += settings["pad_token_id"] + 1
    return settings | {"vocab_size": config.vocab_size, "tie_word_embeddings": model.tie_embeddings}


def _head_settings(head: HeadConfig) -> Settings:
    if head.kind in ONE_SCORE:
        return {"id2label": {0: "score"}, "label2id": {"score": 0}, "problem_type": "regression"}
    if head.kind not in ("classify", "tag"):
        return {}
    labels = {"id2label": dict(enumerate(head.labels)), "label2id": {x: i for i, x in enumerate(head.labels)}}
    return labels | ({"problem_type": "multi_label_classification"} if head.multi_label else {})


def _calibrate(weights: Weights, head: HeadConfig) -> None:
    """The temperature, scale and shift go into the last layer."""
    if "out.weight" in weights:
        weights["out.weight"] = weights["out.weight"] * (head.scale / head.temperature)
        weights["out.bias"] = weights["out.bias"] * (head.scale / head.temperature) + head.shift


def _move_bias(head: Weights, body: Weights, last_bias: str) -> None:
    """GPT's classifier has no bias there, so the last norm's bias is moved by what has the same effect."""
    matrix, bias = head["out.weight"].double(), head.pop("out.bias").double()
    shift = torch.linalg.pinv(matrix) @ bias
    if (matrix @ shift - bias).abs().max() > 1e-5:
        raise LoomletError(
            "GPT's classifier in transformers has no bias, and this one has too many labels to do without."
        )
    body[last_bias] = body[last_bias] + shift.float()


def _renamed(weights: Weights, table: Table) -> Weights:
    tensors = {}
    for name, tensor in weights.items():
        parts = (source := source_of(name, table)).name.split()
        for part, piece in zip(parts, tensor.chunk(len(parts)), strict=True):
            for alias in part.split("|")[: 1 if source.tied else None]:
                tensors[alias] = (piece.t() if source.transposed else piece).clone(
                    memory_format=torch.contiguous_format
                )
    return tensors


def _tokenizer_settings(bundle: StackBundle, settings: Settings) -> tuple[Settings, Settings]:
    """For the model's config, and for the tokenizer's. The generic class takes tokenizer.json as it is."""
    vocabulary, model, tokenizer = bundle.vocabulary, bundle.config.model, bundle.vocabulary.tokenizer
    known = {token.content: index for index, token in tokenizer.get_added_tokens_decoder().items()}
    usual = {"pad": ("[PAD]", "<pad>", "<|endoftext|>", "<unk>"), "unk": ("[UNK]", "<unk>"), "cls": ("[CLS]", "<s>"),
             "sep": ("[SEP]", "</s>")}  # fmt: skip
    ids = {role: next((known[name] for name in names if name in known), None) for role, names in usual.items()}
    ids |= {"bos": vocabulary.start, "eos": vocabulary.end, "mask": vocabulary.mask}
    names = {
        f"{role}_token": name
        for role, index in ids.items()
        if index is not None and (name := tokenizer.id_to_token(index))
    }
    inputs = ["input_ids", *["token_type_ids"] * (model.segments > 1), "attention_mask"]
    fixed = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_max_length": model.max_positions,
        "model_input_names": inputs,
    }
    return {f"{role}_token_id": ids[role] for role in ("bos", "eos", "pad")}, fixed | names


def _write_pooling(config: EmbeddingConfig, model: ModelConfig, folder: Path) -> None:
    """As sentence-transformers keeps it."""
    if not config.trained:
        return
    kinds = ["Transformer", "Pooling", "Normalize"][: 2 + config.normalise]
    _write_json(folder / MODULES, [
        {"idx": i, "name": str(i), "path": f"{i}_{kind}" * bool(i), "type": f"sentence_transformers.models.{kind}"}
        for i, kind in enumerate(kinds)
    ])  # fmt: skip
    suffixes = {"cls": "_token", "mean": "_tokens", "max": "_tokens", "lasttoken": ""}
    modes = {f"pooling_mode_{mode}{suffixes[mode]}": ours == config.pooling for mode, ours in POOLINGS.items()}
    _write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": model.width} | modes)
    _write_json(folder / "sentence_bert_config.json", {"max_seq_length": config.window or model.max_positions})


def _write_json(path: Path, content: object) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
