"""Rounding a model to int8, by what each linear layer's input is like on a fixed text.

A user's text is never used, or results would follow it.
"""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from loomlet import ops
from loomlet.data.vocabulary import Vocabulary
from loomlet.models.block import Packed
from loomlet.models.layers import Linear
from loomlet.ops.quantising import quantise
from loomlet.packing import Pack, Ragged
from loomlet.store.bundles import StackBundle, Stored
from loomlet.store.folder import Bundle
from loomlet.store.mapped import Arrays


class _Observer(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.moments: dict[Tensor, tuple[Tensor, Tensor]] = {}

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is F.linear:
            x, weight = args[:2]
            self.moments[weight] = moments(x)
        return function(*args, **kwargs or {})


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """A few tokens, such as GPT-2's first, are far louder than the rest, and count for less."""
    sizes = x.norm(dim=1, keepdim=True) + 1e-12
    shares = (sizes.median() / sizes).clamp(max=1) ** 2
    shares /= shares.sum()
    mean = (shares * x).sum(0)
    return mean, (shares * (x - mean) ** 2).sum(0).sqrt()


def _sample(vocabulary: Vocabulary, longest: int, lines_each: int) -> tuple[Tensor, Pack]:
    lines = files(__package__).joinpath("calibration.txt").read_text(encoding="utf-8").splitlines()
    texts = [" ".join(lines[i : i + lines_each]) for i in range(0, len(lines), lines_each)]
    return Ragged.of([each.ids[:longest] or [0] for each in vocabulary.tokenizer.encode_batch(texts)]).on("cpu")


def _input_moments(bundle: Bundle | StackBundle) -> dict[Tensor, tuple[Tensor, Tensor]]:
    """For each weight in use, the mean and the standard deviation of its input's channels."""
    longest = bundle.config.model.max_positions
    with ops.Engine(threads=1).running(), _Observer() as observer:  # one thread gives the same sums every time
        if isinstance(bundle, Bundle):
            ids, pack = _sample(bundle.target, longest, 1)
            memory = bundle.network.encode(*_sample(bundle.source, longest, 1))
            bundle.network.logits(bundle.network.decode(ids, Packed(pack, memory)))
        else:
            ids, pack = _sample(bundle.vocabulary, longest, 3)
            states = bundle.network.decode(ids, Packed(pack))
            for name, head in bundle.config.heads.items():
                if head.reader == "san":  # every eight tokens stand for a pair
                    pairs = states[: len(states) // 8 * 8].unflatten(0, (-1, 8))
                    first = (torch.arange(8) < 4).repeat(len(pairs), 1)
                    bundle.network.heads[name](pairs, first, ~first)
                else:
                    bundle.network.outputs(name, states)
    return observer.moments


def in_int8(stored: Stored) -> Arrays:
    """Each linear layer has the fields of `Quantised`, and so has "output" if the model gives tokens."""
    network = stored.bundle.network.assign(stored.weights()).to("cpu", learning=False)
    inputs, tensors = _input_moments(stored.bundle), network.state_dict()
    with ops.Engine(threads=1).running():
        linear = {name: x for name, x in network.named_modules() if isinstance(x, Linear)}
        layers = {name: quantise(x.weight, x.bias, *inputs[x.weight]) for name, x in linear.items()}
        if (table := network.table("output")) in inputs:
            # What all tokens' rows share is large, and moves every logit alike, which no softmax notices.
            layers["output"] = quantise(table - table.mean(0), network.output_bias, *inputs[table])
    for name, layer in layers.items():
        tensors |= {f"{name}.{field}": x for field, x in layer._asdict().items() if field != "outputs"}
    return {
        name: (x.bfloat16().view(torch.uint16) if name.startswith("embeddings.") else x).numpy()
        for name, x in tensors.items()
    }
