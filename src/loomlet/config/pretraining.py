"""A recipe for learning from raw text: from nothing, or to adapt a published model."""

from typing import Annotated, Literal

from msgspec import Meta, field

from .model import ModelConfig
from .schema import NonNegativeInt, PositiveInt, Section, Share
from .tuning import TextTraining
from .words import ElmoConfig

PRESET_NAMES = {
    "lm": ("auto", "gpt", "gpt2", "gpt2-medium", "gpt2-large", "gpt2-xl"),
    "masked-lm": ("auto", "bert-base", "bert-large"),
    "elmo": ("auto", "elmo"),
    "word2vec": ("auto",),
}


class Keep(Section, frozen=True):
    """Which training documents are used."""

    shortest: NonNegativeInt = 0  # in characters
    longest: PositiveInt | None = None
    letters: Share = 0.0  # their least share of the characters that are not spaces


class TextTokenizer(Section, frozen=True):
    borrowed: str | None = field(default=None, name="from")  # a model whose tokenizer is used, in place of learning one
    vocab_size: Annotated[int, Meta(ge=300)] = 8000  # at most
    lowercase: bool = False  # WordPiece's


class Masking(Section, frozen=True):
    share: Annotated[float, Meta(gt=0, lt=1)] = 0.15
    whole_words: bool = False
    next_sentence: bool = True


class Word2Vec(Section, frozen=True):
    kind: Literal["skip-gram", "cbow"] = "skip-gram"
    window: PositiveInt = 5  # words on each side, at most
    negatives: PositiveInt = 5
    subsampling: Share = 1e-3  # words with a larger share of the text are thinned
    least_count: PositiveInt = 3


class PretrainingRecipe(TextTraining, frozen=True, kw_only=True):
    task: Literal["lm", "masked-lm", "elmo", "word2vec"]
    backbone: str | None = field(default=None, name="from")
    preset: str = "auto"
    data: tuple[str, ...] = ()
    valid: tuple[str, ...] = ()
    documents: Literal["file", "paragraph", "line"] | None = None
    keep: Keep = Keep()

    model: ModelConfig = ModelConfig()
    tokenizer: TextTokenizer = TextTokenizer()
    masking: Masking = Masking()
    elmo: ElmoConfig = ElmoConfig()
    word2vec: Word2Vec = Word2Vec()

    def __post_init__(self) -> None:
        if self.preset not in (names := PRESET_NAMES[self.task]):
            raise ValueError(f"`{self.task}` has no preset {self.preset!r}. Choose from: {', '.join(names)}.")
        if self.backbone and self.preset != "auto":
            raise ValueError("--from adapts a model, and --preset starts from nothing. Give one of them.")
        if self.model.recurrent:
            raise ValueError("model.recurrent is for a translator. Leave it out.")
        if self.label or self.choice:
            raise ValueError(f"`{self.task}` learns from text alone. Leave --label and --choice out.")
        for task, key, changed in (
            ("masked-lm", "masking", self.masking != Masking()),
            ("masked-lm", "tokenizer.lowercase", self.tokenizer.lowercase),
            ("elmo", "elmo", self.elmo != ElmoConfig()),
            ("word2vec", "word2vec", self.word2vec != Word2Vec()),
        ):
            if changed and self.task != task:
                raise ValueError(f"`{key}` is for the task `{task}`. Leave it out.")
        if self.task in ("elmo", "word2vec") and (self.backbone or self.tokenizer.borrowed):
            raise ValueError(f"`{self.task}` starts from nothing. Leave --from and tokenizer.from out.")
        if self.task == "word2vec" and self.valid:
            raise ValueError("`word2vec` has no score to validate. Leave --valid out.")
        if self.task == "elmo" and self.model.width % 2:
            raise ValueError("Each direction of ELMo has half of model.width. Give an even number.")
        if self.longest < 8:
            raise ValueError(f"batch.max_length={self.batch.max_length} leaves no room for text. Give 8 or more.")

    @property
    def longest(self) -> int:
        """The tokens of a window."""
        return min(self.batch.max_length, self.model.max_positions)
