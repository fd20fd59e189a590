"""Which heads a checkpoint has."""

import re

from loomlet.config.heads import HeadConfig
from loomlet.config.schema import Settings

from ..naming import Table, source_of
from .family import Family, unsupported

ARCHITECTURES = {  # the end of a class's name: the head that it must have
    "LMHeadModel": "lm",
    "DoubleHeadsModel": "lm",
    "ForMaskedLM": "masked_lm",
    "ForPreTraining": "masked_lm",
    "ForNextSentencePrediction": "next_sentence",
    "ForSequenceClassification": "classify",
    "ForTokenClassification": "tag",
    "ForQuestionAnswering": "answer",
    "Model": None,
}
OURS = "loomlet_head"  # the key in config.json under which an export keeps a head's window, and these
CARRIED = {"classify": ("columns",), "answer": ("longest_answer", "abstain")}


def head_configs(family: Family, settings: Settings, stored: set[str], origin: str) -> dict[str, HeadConfig]:
    def has(kind: str) -> bool:
        layer = "dense.weight" if kind == "masked_lm" else "out.weight"
        return kind in family.heads and source_of(layer, family.heads[kind].names).name in stored

    architecture = (settings.get("architectures") or [""])[0]
    known = {end: kind for end, kind in ARCHITECTURES.items() if kind is None or kind in family.heads}
    ending = re.search(f"({'|'.join(ARCHITECTURES)})$", architecture)
    if architecture and not (ending and ending[0] in known):
        raise unsupported(origin, "architectures", [architecture], ", ".join(f"*{end}" for end in known))
    kinds = [kind] if ending and (kind := known[ending[0]]) else []
    if not kinds and family.causal and (settings.get("tie_word_embeddings", True) or family.output in stored):
        kinds = ["lm"]
    if not architecture or kinds == ["masked_lm"]:  # BERT's own files name one head and hold two
        kinds += [kind for kind in ("masked_lm", "next_sentence") if has(kind)]
    heads = [_config(kind, family, settings, origin) for kind in kinds]
    return {head.kind: head for head in heads}


def _config(kind: str, family: Family, settings: Settings, origin: str) -> HeadConfig:
    head: Settings = {"kind": kind, "hidden": family.heads[kind].hidden}
    if kind == "next_sentence":
        head["labels"] = "is_next", "not_next"
    elif kind in ("classify", "tag"):
        count = settings.get("num_labels") or settings.get("_num_labels") or 2
        names = settings.get("id2label") or {str(i): f"LABEL_{i}" for i in range(count)}
        head["labels"] = [names[str(i)] for i in range(len(names))]
    if kind == "classify":
        problem = settings.get("problem_type")
        head["multi_label"] = problem == "multi_label_classification"
        if len(head["labels"]) == 1 and not head["multi_label"]:
            head |= {"kind": "similarity", "labels": ()}
        elif problem == "regression":
            raise unsupported(origin, "problem_type", problem, "classification, or regression to one number")
    return HeadConfig.checked(head | settings.get(OURS, {}).get(head["kind"], {}), origin)


def head_names(family: Family, heads: dict[str, HeadConfig]) -> Table:
    return {
        ours if ours == "output_bias" else f"heads.{kind}.{ours}": theirs
        for kind in heads
        for ours, theirs in family.heads["classify" if kind == "similarity" else kind].names.items()
    }
