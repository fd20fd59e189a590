"""The settings of a sentence-transformers model."""

import json
from pathlib import Path

from loomlet.config.heads import EmbeddingConfig

from ..documents import inside, read_json, reading
from .family import unsupported

MODULES = "modules.json"
POOLINGS = {"cls": "first", "mean": "mean", "max": "max", "lasttoken": "last"}


def sentence_settings(folder: Path, positions: int) -> tuple[EmbeddingConfig, bool]:
    """How its states become a vector, and whether it lower-cases text before the tokenizer sees it."""
    if not (folder / MODULES).exists():
        return EmbeddingConfig(), False
    with reading(folder / MODULES):
        modules = json.loads((folder / MODULES).read_bytes())
        kinds = [module["type"].rpartition(".")[2] for module in modules]
        paths = [inside(folder, module["path"], MODULES) for module in modules]
    if not kinds or kinds != ["Transformer", "Pooling", "Normalize"][: len(kinds)]:
        raise unsupported(folder / MODULES, "modules", kinds, "Transformer, Pooling and perhaps Normalize")
    prompting = read_json(path := folder / "config_sentence_transformers.json", optional=True)
    if (prompting.get("prompts") or {}).get(name := prompting.get("default_prompt_name")):
        raise unsupported(path, "default_prompt_name", name, "null, and put the prompt before each text")
    reader = read_json(folder / "sentence_bert_config.json", optional=True)
    tokenizer = read_json(folder / "tokenizer_config.json", optional=True)
    window = reader.get("max_seq_length") or tokenizer.get("model_max_length") or positions
    settings = {
        "pooling": _pooling(paths[1] / "config.json") if "Pooling" in kinds else "mean",
        "trained": True,
        "normalise": "Normalize" in kinds,
        "window": window if window < positions else None,
    }
    return EmbeddingConfig.checked(settings, str(folder)), bool(reader.get("do_lower_case"))


def _pooling(path: Path) -> str:
    settings = read_json(path)
    switches = [key for key, on in settings.items() if key.startswith("pooling_mode_") and on]
    modes = settings.get("pooling_mode") or [
        key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token") for key in switches
    ]
    mode = modes if isinstance(modes, str) else "+".join(modes)
    if mode not in POOLINGS:
        raise unsupported(path, "pooling_mode", mode, ", ".join(POOLINGS))
    return POOLINGS[mode]
