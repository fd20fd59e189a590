"""A recipe for learning from raw text: from nothing, or to adapt a published model."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from .model import ModelConfig, Share
from .recipe import Training
from .schema import Section
from .tuning import ColumnOptions

PRESET_NAMES = {
    "lm": ("auto", "gpt", "gpt2", "gpt2-medium", "gpt2-large", "gpt2-xl"),
    "masked-lm": ("auto", "bert-base", "bert-large"),
}


class Keep(Section):
    """Which training documents are used."""

    shortest: NonNegativeInt = 0  # in characters
    longest: PositiveInt | None = None
    letters: Share = 0.0  # their least share of the characters that are not spaces


class TextTokenizer(Section):
    borrowed: str | None = Field(
        default=None, alias="from"
    )  # a model whose tokenizer is used, in place of learning one
    vocab_size: Annotated[int, Field(ge=300)] = 8000  # at most
    lowercase: bool = False  # WordPiece's

    model_config = ConfigDict(serialize_by_alias=True)


class Masking(Section):
    share: Annotated[float, Field(gt=0, lt=1)] = 0.15
    whole_words: bool = False
    next_sentence: bool = True


class PretrainingRecipe(Training, ColumnOptions):
    model_config = ConfigDict(serialize_by_alias=True)

    task: Literal["lm", "masked-lm"]
    backbone: str | None = Field(None, alias="from")
    preset: str = "auto"
    data: tuple[str, ...] = ()
    valid: tuple[str, ...] = ()
    documents: Literal["file", "paragraph", "line"] | None = None
    keep: Keep = Keep()

    model: ModelConfig = ModelConfig()
    tokenizer: TextTokenizer = TextTokenizer()
    masking: Masking = Masking()

    @model_validator(mode="after")
    def _fits_the_task(self) -> Self:
        if self.preset not in (names := PRESET_NAMES[self.task]):
            raise ValueError(f"`{self.task}` has no preset {self.preset!r}. Choose from: {', '.join(names)}.")
        if self.backbone and self.preset != "auto":
            raise ValueError("--from adapts a model, and --preset starts from nothing. Give one of them.")
        if self.model.recurrent:
            raise ValueError("model.recurrent is for a translator. Leave it out.")
        if self.label or self.choice:
            raise ValueError(f"`{self.task}` learns from text alone. Leave --label and --choice out.")
        if self.task == "lm" and (self.masking != Masking() or self.tokenizer.lowercase):
            raise ValueError("`masking` and tokenizer.lowercase are for the task `masked-lm`. Leave them out.")
        if self.longest < 8:
            raise ValueError(f"batch.max_length={self.batch.max_length} leaves no room for text. Give 8 or more.")
        return self

    @property
    def longest(self) -> int:
        """The tokens of a window."""
        return min(self.batch.max_length, self.model.max_positions)
