"""What layers and networks are: objects that hold weights, and other such objects, alone or in a list or a dict.

It stands in for `torch.nn.Module`, under the same names, so that a model in int8 runs without PyTorch.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from loomlet.arrays import Array, Place

if TYPE_CHECKING:
    from torch import Tensor


def zeros(*shape: int) -> Array:
    """A new weight. It takes no memory until it is written."""
    return np.zeros(shape, np.float32)


class Module:
    """Its weights start as NumPy's arrays. `to` makes them PyTorch's parameters."""

    forward: Callable[..., Any]
    constants: tuple[str, ...] = ()  # the arrays that are neither learnt nor stored

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return self.forward(*inputs, **options)

    def named_modules(self, name: str = "") -> Iterator[tuple[str, Module]]:
        yield name, self
        for path, holder, key in self._places(name):
            if isinstance(holder[key], Module):
                yield from holder[key].named_modules(path)

    def modules(self) -> list[Module]:
        return [module for _, module in self.named_modules()]

    def named_parameters(self) -> list[tuple[str, Array]]:
        return [(name, holder[key]) for name, holder, key, learnt in self._arrays() if learnt]

    def parameters(self) -> list[Array]:
        return [weight for _, weight in self.named_parameters()]

    def state_dict(self) -> dict[str, Tensor]:
        return {name: weight.detach() for name, weight in self.named_parameters()}

    def zero_grad(self) -> None:
        for weight in self.parameters():
            weight.grad = None

    def assign(self, weights: Mapping[str, Array]) -> Self:
        """Hold these themselves, in place of all its own."""
        for name, holder, key, learnt in self._arrays():
            if learnt:
                assert weights[name].shape == holder[key].shape, name
                holder[key] = weights[name]
        return self

    def to(self, device: Place, *, learning: bool = True) -> Self:
        import torch

        for _, holder, key, learnt in self._arrays():
            array = holder[key]
            tensor = (torch.tensor(array) if isinstance(array, np.ndarray) else array.detach()).to(device)
            holder[key] = torch.nn.Parameter(tensor, learning) if learnt else tensor
        return self

    def _places(self, name: str) -> Iterator[tuple[str, Any, Any]]:
        """The dotted name of each thing that it holds itself, and the `holder[key]` that is."""
        for key, value in list(vars(self).items()):
            path = f"{name}.{key}".removeprefix(".")
            if isinstance(value, dict | list):
                keys = list(value) if isinstance(value, dict) else range(len(value))
                yield from ((f"{path}.{inner}", value, inner) for inner in keys)
            else:
                yield path, vars(self), key

    def _arrays(self) -> Iterator[tuple[str, Any, Any, bool]]:
        for name, module in self.named_modules():
            for path, holder, key in module._places(name):
                if hasattr(holder[key], "shape"):
                    yield path, holder, key, key not in module.constants
