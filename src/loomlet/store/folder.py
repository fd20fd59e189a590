"""Saving and opening a model folder. It holds only data: safetensors, JSON and text."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from loomlet.config.model import ModelConfig
from loomlet.config.recipe import DecodingConfig
from loomlet.config.schema import Section
from loomlet.data.vocabulary import Vocabulary
from loomlet.errors import LoomletError
from loomlet.files import replacing, write_text
from loomlet.models.translator import EncoderDecoder

FORMAT_VERSION = 1
WEIGHTS, CONFIG, TOKENIZER, SOURCE_TOKENIZER = (
    "model.safetensors",
    "config.json",
    "tokenizer.json",
    "source_tokenizer.json",
)


class FolderConfig(Section):
    """What `config.json` holds."""

    format_version: int = FORMAT_VERSION
    task: Literal["translate"] = "translate"
    model: ModelConfig
    decoding: DecodingConfig
    joint_vocabulary: bool
    longest: PositiveInt  # the most source tokens to translate in one piece
    source: str | None = None  # the columns of the training table
    target: str | None = None
    header: bool | None = None


@dataclass(frozen=True)
class Bundle:
    """A network, with all that it takes to use it on text."""

    config: FolderConfig
    network: EncoderDecoder
    source: Vocabulary
    target: Vocabulary

    @classmethod
    def blank(cls, config: FolderConfig, source: Vocabulary, target: Vocabulary) -> "Bundle":
        return cls(config, EncoderDecoder(config.model, len(source), len(target)), source, target)

    @property
    def parameters(self) -> int:
        return sum(weight.numel() for weight in self.network.parameters())

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        if not all(tensor.sum().isfinite() for tensor in weights.values()):
            raise LoomletError("Training diverged, and its weights were not saved. Set a lower optimizer.rate.")
        write_text(folder / TOKENIZER, self.target.definition)
        if not self.config.joint_vocabulary:
            write_text(folder / SOURCE_TOKENIZER, self.source.definition)
        write_text(folder / CONFIG, self.config.model_dump_json(indent=2) + "\n")
        with replacing(folder / WEIGHTS) as draft:  # last: a folder that has weights is whole
            draft.write_bytes(save({name: tensor.cpu() for name, tensor in weights.items()}))

    @classmethod
    def open(cls, folder: Path, weights: bool = True) -> "Bundle":
        if weights and not (folder / WEIGHTS).is_file():
            if (folder / "checkpoint").is_dir():
                raise LoomletError(f"{folder} has no model yet. Finish its training with `loomlet resume {folder}`.")
            raise LoomletError(f"{folder} is not a model folder: give one that `loomlet train` wrote.")
        try:
            settings = json.loads((folder / CONFIG).read_bytes())
            check_version(settings, folder / CONFIG)
            config = FolderConfig.checked(settings, str(folder / CONFIG))
            target = _vocabulary(folder / TOKENIZER)
            source = target if config.joint_vocabulary else _vocabulary(folder / SOURCE_TOKENIZER)
            bundle = cls.blank(config, source, target)
            if weights:
                bundle.network.load_state_dict(load_file(folder / WEIGHTS))
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise LoomletError(f"The model in {folder} is damaged or incomplete; copy it again. {error}") from error
        return bundle


def check_version(settings: object, path: Path) -> None:
    version = settings.get("format_version") if isinstance(settings, dict) else None
    if not isinstance(version, int):
        raise LoomletError(f"{path} has no format_version, so Loomlet did not write it.")
    if version > FORMAT_VERSION:
        raise LoomletError(f"{path} is in format {version}, from a newer Loomlet. Upgrade to open it.")


def _vocabulary(path: Path) -> Vocabulary:
    definition = path.read_text(encoding="utf-8")
    try:
        return Vocabulary(definition)
    except Exception as error:  # tokenizers raises nothing narrower
        raise ValueError(f"{path.name}: {error}") from error
