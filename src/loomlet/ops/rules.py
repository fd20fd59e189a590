"""The numbers that say what one step of an optimizer does."""

from typing import NamedTuple

from loomlet.arrays import Array

type Tensors = list[Array]  # updated together, which on a GPU is one launch for all


class Move(NamedTuple):
    """weight = shrink · weight - rate · direction; the average then moves `blend` of the way to it."""

    rate: float
    shrink: float
    blend: float


class AdamRule(NamedTuple):
    gradient_scale: float
    penalty: float  # L2, added to the gradient
    beta1: float
    beta2: float
    eps: float
    use_maximum: bool  # Adamax
    second_scale: float  # the second moment's bias correction
