"""Saving and opening a model folder. It holds only data: safetensors, JSON and text."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from loomlet.arrays import Array
from loomlet.config.generation import DecodingConfig
from loomlet.config.model import ModelConfig
from loomlet.config.schema import NonNegativeInt, PositiveInt, Section
from loomlet.data.language import Languages
from loomlet.data.parallel import Columns
from loomlet.data.pretrained import MarianPieces
from loomlet.data.vocabulary import Vocabulary
from loomlet.errors import LoomletError
from loomlet.files import replacing, write_text
from loomlet.models.translator import EncoderDecoder

from .documents import read_json, reading
from .tensors import WEIGHTS, write_tensors

if TYPE_CHECKING:
    from loomlet.data.stand_ins import StandIns
    from loomlet.models.recurrent_translator import RecurrentTranslator

type Translating = EncoderDecoder | RecurrentTranslator
FORMAT_VERSION = 1
CONFIG, TOKENIZER, SOURCE_TOKENIZER = "config.json", "tokenizer.json", "source_tokenizer.json"
PIECES = "source.spm", "target.spm"


class MarianConfig(Section, frozen=True):
    """What a model that was adapted from Marian's keeps of it."""

    rows: tuple[PositiveInt, PositiveInt]  # of the source's and the target's embeddings
    start: NonNegativeInt
    end: NonNegativeInt
    unwritable: tuple[NonNegativeInt, ...]


class FolderConfig(Section, frozen=True, kw_only=True):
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
    languages: Languages = None, None
    carries: bool = False  # it has learnt the stand-ins of values
    marian: MarianConfig | None = None

    @property
    def columns(self) -> list[Columns]:
        """Where another table may keep its pairs: under its languages, or as the training table did."""
        known = [Columns(source=self.languages[0], target=self.languages[1], header=True)] * all(self.languages)
        return [*known, Columns(source=self.source, target=self.target, header=self.header)]


class Bundle(Struct, frozen=True, dict=True):
    """A network, with all that it takes to use it on text."""

    config: FolderConfig
    network: Translating
    source: Vocabulary
    target: Vocabulary

    @classmethod
    def blank(cls, config: FolderConfig, source: Vocabulary, target: Vocabulary) -> Bundle:
        if config.model.recurrent:
            from loomlet.models.recurrent_translator import RecurrentTranslator
        kind = RecurrentTranslator if config.model.recurrent else EncoderDecoder
        rows = config.marian.rows if config.marian else (len(source), len(target))
        return cls(config, kind(config.model, *rows), source, target)

    @cached_property
    def stand_ins(self) -> StandIns:
        from loomlet.data.stand_ins import StandIns

        return StandIns(self.source, self.target, self.config.carries)

    def save(self, folder: Path, weights: dict[str, Array]) -> None:
        tokenizers = {TOKENIZER: self.target} | (
            {} if self.config.joint_vocabulary else {SOURCE_TOKENIZER: self.source}
        )
        for name, side in zip(PIECES, (self.source, self.target), strict=True):
            if isinstance(side, MarianPieces):
                with replacing(folder / name) as draft:
                    draft.write_bytes(side.pieces.serialized_model_proto())
        write_folder(folder, self.config, tokenizers, weights)

    @classmethod
    def open(cls, folder: Path) -> Bundle:
        """All but the weights: its network is blank."""
        settings = read_json(folder / CONFIG)
        check_version(settings, folder / CONFIG)
        config = FolderConfig.checked(settings, str(folder / CONFIG))
        target = _vocabulary(folder / TOKENIZER)
        source = target if config.joint_vocabulary else _vocabulary(folder / SOURCE_TOKENIZER)
        with reading(folder):
            if config.marian:
                source, target = marian_sides(
                    folder, config.marian, *(x.tokenizer.get_vocab() for x in (source, target))
                )
            else:
                for side in {source, target}:
                    check_ids(side, len(side), folder)
            return cls.blank(config, source, target)


def marian_sides(folder: Path, config: MarianConfig, *ids: dict[str, int]) -> tuple[MarianPieces, MarianPieces]:
    """From each side's numbers for its pieces."""
    sides, markers = [], [(0, ids[0]["</s>"]), (config.start, config.end)]
    for name, numbers, (start, end), rows in zip(PIECES, ids, markers, config.rows, strict=True):
        with reading(folder / name):
            sides.append(MarianPieces(folder / name, numbers, start, end))
        check_ids(sides[-1], rows, folder)
    sides[1].unwritable = list(config.unwritable)
    return sides[0], sides[1]


def write_folder(folder: Path, config: Section, tokenizers: dict[str, Vocabulary], weights: dict[str, Array]) -> None:
    if not all(tensor.sum().isfinite() for tensor in weights.values()):
        raise LoomletError("Training diverged, and its weights were not saved. Set a lower optimizer.rate.")
    for name, vocabulary in tokenizers.items():
        write_text(folder / name, vocabulary.definition)
    write_text(folder / CONFIG, json.dumps(config.settings(), indent=2, ensure_ascii=False) + "\n")
    write_tensors(folder / WEIGHTS, weights)  # last: a folder that has weights is whole


def check_version(settings: object, path: Path) -> None:
    version = settings.get("format_version") if isinstance(settings, dict) else None
    if not isinstance(version, int):
        raise LoomletError(f"{path} has no format_version, so Loomlet did not write it.")
    if version > FORMAT_VERSION:
        raise LoomletError(f"{path} is in format {version}, from a newer Loomlet. Upgrade to open it.")


def _vocabulary(path: Path) -> Vocabulary:
    with reading(path):
        return Vocabulary(path.read_text(encoding="utf-8"))


def check_ids(vocabulary: Vocabulary, rows: int, origin: Path) -> None:
    """The kernels look rows up without a check."""
    if (largest := vocabulary.largest_id()) >= rows:
        raise LoomletError(
            f"The tokenizer of {origin} has ids up to {largest}, but the model has embeddings for only {rows} tokens. "
            "Use the tokenizer that the model was trained with."
        )
