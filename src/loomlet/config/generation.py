"""How text is generated."""

from typing import Annotated

from msgspec import Meta

from .schema import NonNegativeFloat, NonNegativeInt, PositiveInt, Section


class DecodingConfig(Section, frozen=True):
    beam: Annotated[int, Meta(ge=1, le=64)] = 4
    length_penalty: NonNegativeFloat = 0.6  # α in ((5 + length) / 6)^α


class Lengths(Section, frozen=True):
    """Of an output. The model may not end it before `min_tokens`."""

    min_tokens: NonNegativeInt = 0
    max_tokens: PositiveInt | None = None

    def __post_init__(self) -> None:
        if self.max_tokens and self.min_tokens > self.max_tokens:
            raise ValueError(f"min_tokens={self.min_tokens} is more than max_tokens={self.max_tokens}.")


class Sampling(Lengths, frozen=True):
    temperature: Annotated[float, Meta(ge=0, le=1e6)] = 1.0  # 0 is greedy
    top_k: NonNegativeInt | None = None  # 0 keeps every token
    top_p: Annotated[float, Meta(gt=0, le=1)] = 1.0
    repetition_penalty: Annotated[float, Meta(ge=1e-3, le=1e3)] = 1.0
    seed: NonNegativeInt | None = None
    stop: tuple[Annotated[str, Meta(min_length=1)], ...] = ()

    @property
    def kept(self) -> int:
        """Unless either limit is given, the 40 likeliest tokens, as GPT-2's authors sampled."""
        return self.top_k or (40 if self.top_k is None and self.top_p == 1 else 0)
