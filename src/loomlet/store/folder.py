"""Saving and opening a model folder. It holds only data: safetensors, JSON and text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt
from torch import Tensor

from loomlet.config.model import ModelConfig
from loomlet.config.recipe import DecodingConfig
from loomlet.config.schema import Section
from loomlet.data.vocabulary import Vocabulary
from loomlet.errors import LoomletError
from loomlet.files import write_text
from loomlet.models.recurrent_translator import RecurrentTranslator
from loomlet.models.translator import EncoderDecoder

from .documents import read_json, reading
from .tensors import WEIGHTS, write_tensors

Translating = EncoderDecoder | RecurrentTranslator
FORMAT_VERSION = 1
CONFIG, TOKENIZER, SOURCE_TOKENIZER = "config.json", "tokenizer.json", "source_tokenizer.json"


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
    network: Translating
    source: Vocabulary
    target: Vocabulary

    @classmethod
    def blank(cls, config: FolderConfig, source: Vocabulary, target: Vocabulary) -> "Bundle":
        kind = RecurrentTranslator if config.model.recurrent else EncoderDecoder
        return cls(config, kind(config.model, len(source), len(target)), source, target)

    @property
    def parameters(self) -> int:
        return sum(weight.numel() for weight in self.network.parameters())

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        tokenizers = {TOKENIZER: self.target} | (
            {} if self.config.joint_vocabulary else {SOURCE_TOKENIZER: self.source}
        )
        write_folder(folder, self.config, tokenizers, weights)

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        """All but the weights: its network is blank."""
        settings = read_json(folder / CONFIG)
        check_version(settings, folder / CONFIG)
        config = FolderConfig.checked(settings, str(folder / CONFIG))
        target = _vocabulary(folder / TOKENIZER)
        source = target if config.joint_vocabulary else _vocabulary(folder / SOURCE_TOKENIZER)
        with reading(folder):
            return cls.blank(config, source, target)


def write_folder(folder: Path, config: Section, tokenizers: dict[str, Vocabulary], weights: dict[str, Tensor]) -> None:
    if not all(tensor.sum().isfinite() for tensor in weights.values()):
        raise LoomletError("Training diverged, and its weights were not saved. Set a lower optimizer.rate.")
    for name, vocabulary in tokenizers.items():
        write_text(folder / name, vocabulary.definition)
    write_text(folder / CONFIG, config.model_dump_json(indent=2) + "\n")
    write_tensors(folder / WEIGHTS, weights)  # last: a folder that has weights is whole


def check_version(settings: object, path: Path) -> None:
    version = settings.get("format_version") if isinstance(settings, dict) else None
    if not isinstance(version, int):
        raise LoomletError(f"{path} has no format_version, so Loomlet did not write it.")
    if version > FORMAT_VERSION:
        raise LoomletError(f"{path} is in format {version}, from a newer Loomlet. Upgrade to open it.")


def _vocabulary(path: Path) -> Vocabulary:
    with reading(path):
        vocabulary = Vocabulary(path.read_text(encoding="utf-8"))
    check_ids(vocabulary, len(vocabulary), path)
    return vocabulary


def check_ids(vocabulary: Vocabulary, rows: int, origin: Path) -> None:
    """The kernels look rows up without a check."""
    if (largest := vocabulary.largest_id()) >= rows:
        raise LoomletError(
            f"The tokenizer of {origin} has ids up to {largest}, but the model has embeddings for only {rows} tokens. "
            "Use the tokenizer that the model was trained with."
        )
