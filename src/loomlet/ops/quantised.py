"""A linear layer in eight bits. `quantising.py` says how one is made."""

from typing import NamedTuple

from loomlet.arrays import Array
from loomlet.machine import processor


class Quantised(NamedTuple):
    """Inputs K and outputs N are padded to whole blocks."""

    weight: Array  # int8 [N / 16, K / 64, 16, 16, 4]: see `quantising.unpacked`
    starts: Array  # int32 [N]: -128 times the sum of each output's weights, for a product of unsigned inputs
    scales: Array  # [N]
    bias: Array  # [N]
    factors: Array  # [inputs]: an input channel becomes x · factor + offset
    offsets: Array  # [inputs]
    outputs: int


def adds_in_16_bits() -> bool:
    """As x86 does without VNNI, four products at a time."""
    return processor().avx2 and not processor().vnni
