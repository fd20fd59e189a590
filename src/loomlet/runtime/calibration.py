"""What each linear layer's input is like, on a fixed text. A user's text is never used, or results would follow it."""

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
from loomlet.packing import Pack, Ragged
from loomlet.store.bundles import StackBundle
from loomlet.store.folder import Bundle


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


@torch.no_grad()
def input_moments(bundle: Bundle | StackBundle) -> dict[Tensor, tuple[Tensor, Tensor]]:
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
