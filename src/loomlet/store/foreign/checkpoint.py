"""Opening a Hugging Face folder."""

from pathlib import Path

from loomlet.config.heads import StackConfig
from loomlet.config.schema import Settings
from loomlet.errors import LoomletError
from loomlet.models.single import SingleStack

from ..bundles import StackBundle, Stored
from ..folder import CONFIG, check_ids
from ..naming import Table, gatherer
from ..tensors import Shapes, read_shapes
from .families import MARIAN, ROBERTA, family_of
from .family import Family, unsupported
from .heads import head_configs, head_names
from .marian import marian_bundle
from .pooling import sentence_settings
from .tokenizing import read_vocabulary


def open_checkpoint(folder: Path, settings: Settings, files: list[Path]) -> Stored:
    family, shapes = family_of(settings, folder / CONFIG), read_shapes(files)
    if "AutoModel" in str(settings.get("auto_map")):
        raise LoomletError(
            f"{folder / CONFIG} has an auto_map: the model is defined by code, which Loomlet never runs."
        )
    bundle, table = marian_bundle(folder, settings) if family is MARIAN else _stack(folder, settings, family, shapes)
    return Stored(bundle, files, gatherer(bundle.network, files, shapes, table, family.plain, family.unused))


def _stack(folder: Path, settings: Settings, family: Family, shapes: Shapes) -> tuple[StackBundle, Table]:
    origin = str(folder / CONFIG)
    heads = head_configs(family, settings, set(map(family.plain, shapes)), origin)
    writes = "lm" in heads or "masked_lm" in heads
    tied = bool(settings.get("tie_word_embeddings", True)) or not writes
    model = family.model_config(settings, origin, tie_embeddings=tied, output_bias="masked_lm" in heads)
    if family is ROBERTA and writes and model.activation != "gelu":  # its head uses GELU whatever the blocks use
        raise unsupported(origin, "hidden_act", settings["hidden_act"], "gelu")
    embedding, lower = sentence_settings(folder, model.max_positions)
    parts = {"model": model, "causal": family.causal, "heads": heads, "embedding": embedding}
    config = StackConfig.checked(parts | {"vocab_size": settings.get("vocab_size")}, origin)
    vocabulary = read_vocabulary(folder, family, settings, lower)
    check_ids(vocabulary, config.vocab_size, folder)
    if 1 < model.segments <= max(vocabulary.tokenizer.encode("a", "a").type_ids, default=0):
        raise LoomletError(f"The tokenizer of {folder} marks more segments than the model has. Use the model's own.")
    return StackBundle(config, SingleStack(config), vocabulary), family.table(model) | head_names(family, heads)
