"""The models that read whole words: ELMo, and static vectors."""

from typing import Annotated

from msgspec import Meta

from .schema import NonNegativeInt, PositiveFloat, PositiveInt, Section


class ElmoConfig(Section, frozen=True):
    """The defaults are those of Peters et al. 2018. Each direction is half of the model's width."""

    character_width: PositiveInt = 16
    filters: Annotated[tuple[PositiveInt, ...], Meta(min_length=1)] = (32, 32, 64, 128, 256, 512, 1024)  # by width
    highways: NonNegativeInt = 2
    cells: PositiveInt = 4096
    clip: PositiveFloat = 3.0


class WordsConfig(Section, frozen=True):
    elmo: ElmoConfig | None = None  # or else a table of vectors
    marker: NonNegativeInt | None = None  # ELMo's tokens are bytes, and this one starts each word
    reader: NonNegativeInt = 0  # the width, each way, of the LSTM that fine-tuning puts under the heads
