"""What every task of a single stack does in a training step."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from loomlet import ops
from loomlet.arrays import placed
from loomlet.config.model import ModelConfig
from loomlet.models.block import Packed
from loomlet.models.single import SingleStack
from loomlet.models.stack import Stack
from loomlet.packing import Ids, Ragged, Side
from loomlet.runtime.passes import graphed_pass, most_tokens, suits_a_graph
from loomlet.runtime.reading import Reading, laid_out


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
    (ids, _, offsets, segments, places), _ = laid_out(network, readings)
    lengths, wanted = np.diff(offsets), placed(places, ops.engine().device)
    chosen = None if everywhere or len(places) == len(ids) else wanted
    network.stack.recompute = recompute or len(ids) > most_tokens(network.config)
    sides = Ragged(ids, lengths), Ragged(segments, lengths)
    if isinstance(network.stack, Stack) and not network.stack.recompute and suits_a_graph(network, len(ids)):
        states = graphed_pass(network, _states, *sides)
        return states if chosen is None else states.index_select(0, chosen), wanted
    return _states(network, *(side.on(wanted.device) for side in sides), wanted=chosen), wanted


def _states(network: SingleStack, tokens: Side, segments: Side, *, wanted: Tensor | None = None) -> Tensor:
    return network.decode(tokens[0], Packed(tokens[1]), segments[0], wanted)


def token_loss(network: SingleStack, states: Tensor, labels: Ids, scale: float) -> Tensor:
    gold = placed(labels, states.device)
    return ops.output_loss(states, network.table("output"), network.output_bias, gold, scale=scale)
