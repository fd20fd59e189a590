"""What every task of a single stack does in a training step."""

import math
from collections.abc import Callable, Sequence

from torch import Tensor

from loomlet import ops
from loomlet.arrays import placed
from loomlet.config.model import ModelConfig
from loomlet.machine import memory
from loomlet.models.block import Packed
from loomlet.models.single import SingleStack
from loomlet.packing import Ids, Pack
from loomlet.runtime.reading import Reading, laid_out

ACTIVATION_BYTES = 80  # kept for the backward pass, for each token, block and channel of the width, in fp32


def most_tokens(model: ModelConfig) -> int:
    """That can pass through the model at once."""
    room = ops.engine().gpu_memory / 3 or min(1.5e9, memory() / 8)
    return int(room / (ACTIVATION_BYTES * model.layers * model.width))


def in_parts[Item](items: Sequence[Item], tokens: Callable[[Item], int], model: ModelConfig) -> list[list[Item]]:
    """As few parts of like size as fit in memory."""
    sizes, most = list(map(tokens, items)), most_tokens(model)
    aim, parts, held = sum(sizes) / math.ceil(sum(sizes) / most), list[list[Item]](), math.inf
    for item, size in zip(items, sizes, strict=True):
        if held >= aim or held + size > most:
            parts.append([])
            held = 0
        parts[-1].append(item)
        held += size
    return parts


def last_states(
    network: SingleStack, readings: Sequence[Reading], recompute: bool, everywhere: bool = False
) -> tuple[Tensor, Tensor]:
    """Of the wanted tokens, or of all; and which the wanted ones are."""
    device = ops.engine().device
    ids, positions, offsets, segments, wanted = (placed(x, device) for x in laid_out(network, readings)[0])
    network.stack.recompute = recompute or len(ids) > most_tokens(network.config)
    context = Packed(Pack(offsets, positions, max(len(reading.ids) for reading in readings)))
    return network.decode(ids, context, segments, None if everywhere or len(wanted) == len(ids) else wanted), wanted


def token_loss(network: SingleStack, states: Tensor, labels: Ids, scale: float) -> Tensor:
    gold = placed(labels, states.device)
    return ops.output_loss(states, network.table("output"), network.output_bias, gold, scale=scale)
