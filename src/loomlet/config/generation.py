"""How text is generated."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from .schema import Section


class DecodingConfig(Section):
    beam: Annotated[int, Field(ge=1, le=64)] = 4
    length_penalty: NonNegativeFloat = 0.6  # α in ((5 + length) / 6)^α


class Lengths(Section):
    """Of an output. The model may not end it before `min_tokens`."""

    min_tokens: NonNegativeInt = 0
    max_tokens: PositiveInt | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.max_tokens and self.min_tokens > self.max_tokens:
            raise ValueError(f"min_tokens={self.min_tokens} is more than max_tokens={self.max_tokens}.")
        return self


class Sampling(Lengths):
    temperature: Annotated[float, Field(ge=0, le=1e6)] = 1.0  # 0 is greedy
    top_k: NonNegativeInt | None = None  # 0 keeps every token
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    repetition_penalty: Annotated[float, Field(ge=1e-3, le=1e3)] = 1.0
    seed: NonNegativeInt | None = None
    stop: tuple[Annotated[str, Field(min_length=1)], ...] = ()

    @property
    def kept(self) -> int:
        """Unless either limit is given, the 40 likeliest tokens, as GPT-2's authors sampled."""
        return self.top_k or (40 if self.top_k is None and self.top_p == 1 else 0)
