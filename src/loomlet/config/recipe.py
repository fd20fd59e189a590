"""A recipe: every setting of a training run."""

from typing import Annotated, Literal

from msgspec import Meta, field

from .generation import DecodingConfig
from .model import ModelConfig
from .schema import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, Section, Share

type Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Download(Section, frozen=True):
    url: str
    sha256: str


class TokenizerConfig(Section, frozen=True):
    kind: Literal["subwords", "words"] = "subwords"  # one vocabulary for both sides, or one for each
    vocab_size: Annotated[int, Meta(ge=300)] | None = 8000  # at most; with none, every word is kept


class OptimizerConfig(Section, frozen=True):
    name: Literal["adam", "adamw", "adamax", "muon"] = "adam"
    rate: PositiveFloat = 1e-3  # at the schedule's peak
    betas: tuple[Share, Share] = (0.9, 0.98)
    eps: PositiveFloat = 1e-9
    momentum: Share = 0.95  # Muon's
    newton_steps: PositiveInt = 5  # Muon's
    weight_decay: NonNegativeFloat = 0.0  # on matrices only
    clip: PositiveFloat | None = None  # the gradient's largest norm
    average: Share = 0.0  # the saved weights are a mean over about this last share of the steps
    freeze: tuple[str, ...] = ()  # beginnings of parameter names
    freeze_layers: NonNegativeInt = 0  # a single stack's lowest blocks, with the embeddings under them
    layer_decay: Annotated[float, Meta(gt=0, le=1)] = 1.0  # each block's rate, as a share of that of the one above
    head_boost: PositiveFloat = 1.0  # the rate of a head's last layer, as a multiple of `rate`


class ScheduleConfig(Section, frozen=True):
    name: Literal["inverse_sqrt", "linear", "cosine", "trapezoid"] = "inverse_sqrt"
    warmup: NonNegativeInt = 4000  # steps
    decay: Annotated[float, Meta(gt=0, le=1)] = 0.7  # the share of the budget on the trapezoid's way down
    most_epochs: PositiveInt | None = None  # a budget in minutes ends here, if there is time left


class BatchConfig(Section, frozen=True):
    tokens: PositiveInt = 2048  # on the target side
    examples: PositiveInt | None = None  # if set, this decides in place of tokens
    accumulate: PositiveInt = 1  # batches a step
    max_length: PositiveInt = 256  # longer pairs are skipped; a single stack reads longer texts in windows
    recompute: bool = False  # a single stack's activations, in the backward pass


class LossConfig(Section, frozen=True):
    smoothing: Share = 0.1
    consistency: NonNegativeFloat = 0.0  # runs each batch twice, and draws the two predictions together


class AugmentConfig(Section, frozen=True):
    subword_dropout: Share = 0.0  # the chance that a piece is split into the two that it was merged from
    reverse: Share = 0.0  # for this first share of the budget, half the pairs go from target to source
    placeholders: Share = 0.0  # the share of pairs in which some words are made into placeholders


class Budget(Section, frozen=True):
    minutes: PositiveFloat | None = None
    epochs: PositiveInt | None = None
    steps: PositiveInt | None = None

    def __post_init__(self) -> None:
        if len(given := self.given) > 1:
            raise ValueError(f"Give one budget, not {' and '.join(given)}.")

    def __bool__(self) -> bool:
        return bool(self.minutes or self.epochs or self.steps)


class ValidationConfig(Section, frozen=True):
    every_steps: PositiveInt | None = None  # by default up to 20 times, in at most about 2% of the time
    at_start: bool = False  # so that the first weights can be kept too
    never_worse: bool = False  # the first weights are kept unless training raises the task's main score
    most_tokens: PositiveInt | None = None  # of a single stack's validation data; beyond that, a part is scored
    patience: PositiveInt | None = None  # stop after this many validations with no better loss
    seed: Seed | None = None  # picks what is held out; by default, the starting model's or else the run's


class CheckpointConfig(Section, frozen=True):
    every_steps: PositiveInt | None = None
    every_seconds: PositiveFloat = 60


class Training(Section, frozen=True):
    """What the loop needs, whatever the model."""

    seed: Seed = 0
    budget: Budget = Budget()
    optimizer: OptimizerConfig = OptimizerConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    batch: BatchConfig = BatchConfig()
    validation: ValidationConfig = ValidationConfig()
    checkpoint: CheckpointConfig = CheckpointConfig()

    @property
    def split_seed(self) -> int:
        return self.seed if self.validation.seed is None else self.validation.seed


class Recipe(Training, frozen=True, kw_only=True):
    """For a translator."""

    task: Literal["translate"]
    backbone: str | None = field(default=None, name="from")
    preset: Literal["auto", "classic", "base", "big", "lstm", "gru"] = "auto"
    data: tuple[str | Download, ...] = ()
    valid: tuple[str | Download, ...] = ()
    source: str | None = None
    target: str | None = None
    header: bool | None = None
    sheet: str | None = None

    model: ModelConfig = ModelConfig()
    tokenizer: TokenizerConfig = TokenizerConfig()
    loss: LossConfig = LossConfig()
    augment: AugmentConfig = AugmentConfig()
    decoding: DecodingConfig = DecodingConfig()

    def __post_init__(self) -> None:
        if self.tokenizer.kind == "words" and (
            self.model.tie_embeddings or self.augment.reverse or self.augment.placeholders
        ):
            raise ValueError(
                "tokenizer.kind=words gives each side its own vocabulary; "
                "set model.tie_embeddings=false, augment.reverse=0 and augment.placeholders=0."
            )
        if self.backbone and self.preset != "auto":
            raise ValueError("--from adapts a model, and --preset starts from nothing. Give one of them.")

    @property
    def longest(self) -> int:
        """The most tokens that a side of a training pair may have."""
        return min(self.batch.max_length, self.model.max_positions - 1)
