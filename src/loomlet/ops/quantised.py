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


def largest_weight() -> int:
    """Without VNNI, x86 adds pairs of products in 16 bits. Giving up a bit there is far faster than any way round."""
    return 63 if processor().avx2 and not processor().vnni else 127
