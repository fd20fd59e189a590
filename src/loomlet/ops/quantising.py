"""Rounding a linear layer to eight bits.

Rounding a Transformer's activations as they are ruins it, since a few channels dwarf the rest. So each input
channel is first centred and scaled, by statistics of a fixed text, and each block of 64 channels is rotated by a
Hadamard matrix, which spreads what still stands out. The weights undo all three, so only the rounding is lost.
Each token then has one scale and the sums are integers, so no result depends on the batch or the threads.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from .constants import BLOCK
from .quantised import Quantised, adds_in_16_bits


def unpacked(layer: Quantised, first: int, end: int) -> Tensor:
    """Those outputs' weights as [outputs, K]. Packed, a vector holds 4 weights for each of 16 outputs."""
    return layer.weight[first // 16 : end // 16].permute(0, 3, 1, 4, 2).flatten(2).flatten(0, 1)


def rotate(x: Tensor) -> Tensor:
    """Multiply each block of a row by the Hadamard matrix. Doing it twice multiplies by BLOCK."""
    x = F.pad(x, (0, -x.shape[1] % BLOCK))
    for stage in range(BLOCK.bit_length() - 1):
        low, high = x.unflatten(1, (-1, 2, 1 << stage)).unbind(2)
        x = torch.stack([low + high, low - high], 2).flatten(1)
    return x


def rounded(x: Tensor, sizes: Tensor | None = None, most: int = 127) -> tuple[Tensor, Tensor]:
    """Each row as whole numbers, and its scale. That makes `most` of the largest of its `sizes`, or of its numbers."""
    peaks = (x if sizes is None else sizes).abs().amax(1, keepdim=True).clamp(min=1e-20)
    return (x * (most / peaks)).round(), peaks / most


def _rounded_weights(x: Tensor) -> tuple[Tensor, Tensor]:
    """An input is at most 255. So a sum fits 16 bits if its weights of each sign come to 128 or less, once rounded.

    That leaves most weights more than seven bits, and is far faster than wider sums.
    """
    if not adds_in_16_bits():
        return rounded(x)
    fours = x.unflatten(1, (-1, 2, 8, 2))  # two bytes of a word, in two steps
    return rounded(x, torch.cat([fours.clamp(min=0), fours.clamp(max=0)], 1).sum((2, 4)).flatten(1), 126)


def quantise(weight: Tensor, bias: Tensor | None, mean: Tensor, spread: Tensor) -> Quantised:
    """From the mean and the standard deviation of each input channel."""
    # The error of a rounded product goes with |x · factors| · |weight / factors|, and these factors make that least.
    factors = (_floored(weight.norm(dim=0)) / _floored(spread)).sqrt()
    # With random signs, channels that move together do not add up to one spike.
    factors *= torch.randint(2, factors.shape, generator=torch.Generator().manual_seed(0)) * 2 - 1
    padding = -len(weight) % BLOCK
    parts = (_rounded_weights(rotate(part / factors) / BLOCK) for part in weight.split(256))
    numbers, scales = zip(*((part.to(torch.int8), scale) for part, scale in parts), strict=True)
    whole = F.pad(torch.cat(numbers), (0, 0, 0, padding))
    return Quantised(
        weight=whole.view(len(whole) // 16, 16, -1, 4, 16).permute(0, 2, 4, 1, 3).contiguous(),
        starts=-128 * whole.sum(1, dtype=torch.int32),
        scales=F.pad(torch.cat(scales).flatten(), (0, padding)),
        bias=F.pad(F.linear(mean, weight, bias), (0, padding)),
        factors=factors,
        offsets=-mean * factors,
        outputs=len(weight),
    )


def _floored(sizes: Tensor) -> Tensor:
    """A channel that was quiet on the fixed text may be loud on a user's."""
    return sizes + 0.3 * sizes.mean() + 1e-12
