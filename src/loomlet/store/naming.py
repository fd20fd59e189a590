"""Filling a network from stored tensors, by a table of names. Every tensor on either side must be accounted for."""

import re
from collections.abc import Callable, Iterable
from copy import replace
from pathlib import Path

from msgspec import Struct

from loomlet.arrays import Array
from loomlet.errors import LoomletError
from loomlet.models.module import Module

from .tensors import Shapes, read_tensors


class Source(Struct, frozen=True):
    """Where a checkpoint keeps one of our tensors or modules.

    In `name`, "a b" are parts to stack, and "a|b" are aliases, of which the first that is stored counts.
    """

    name: str
    transposed: bool = False  # matrices are [in, out], and a vector is the same either way
    row: bool = False  # a vector is stored as [1, n]
    optional: bool = False  # zeros, if it is absent
    tied: bool = False  # the aliases that are stored must be equal

    def stored_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        part = (shape[0] // len(self.name.split()), *shape[1:])
        return (1, *part) if self.row else part[::-1] if self.transposed else part


Table = dict[str, Source | str]  # by the name of our tensor, or of its module


def source_of(name: str, table: Table) -> Source:
    module, _, leaf = name.rpartition(".")
    row = table[name if name in table else module]
    source = Source(row) if isinstance(row, str) else row
    suffix = "" if name in table else ".bias" if leaf == "bias" else ".weight"
    return replace(source, name=re.sub(r"[^ |]+", rf"\g<0>{suffix}", source.name))


def gatherer(
    network: Module,
    files: list[Path],
    shapes: Shapes,
    table: Table,
    plain: Callable[[str], str] = str,
    unused: str = "",
) -> Callable[[], dict[str, Array]]:
    """Checks names and shapes now, and gives a function that reads the values.

    `plain` turns a stored name into the table's form, and the pattern `unused` matches those that we do without.
    """
    stored, wanted = {plain(name): name for name in shapes}, dict(network.named_parameters())
    left_over = {name for name in shapes if not re.fullmatch(unused, plain(name))}
    plan: dict[str, tuple[Source, tuple[int, ...], list[list[str]]]] = {}
    missing, misshapen = [], []
    for name, tensor in wanted.items():
        source = source_of(name, table)
        shape, parts = source.stored_shape(tensor.shape), []
        for part in source.name.split():
            if aliases := [stored[alias] for alias in part.split("|") if alias in stored]:
                parts.append(aliases)
            elif not source.optional:
                missing.append(part.partition("|")[0])
            left_over -= set(aliases)
            misshapen += [f"{a} is {list(shapes[a])}, not {list(shape)}" for a in aliases if shapes[a] != shape]
        plan[name] = source, tensor.shape, parts
    problems = {"Missing": missing, "Left over": sorted(left_over), "Misshapen": misshapen}
    if report := " ".join(f"{problem}: {_some(names)}." for problem, names in problems.items() if names):
        raise LoomletError(
            f"The model in {files[0].parent} is damaged or incomplete: its tensors do not fit its config.json. "
            f"{report} Correct config.json, or copy or download the model again."
        )

    def gather() -> dict[str, Array]:
        tensors = read_tensors(files)
        return {name: _assemble(*entry, tensors) for name, entry in plan.items()}

    return gather


def _assemble(source: Source, shape: tuple[int, ...], parts: list[list[str]], tensors: dict[str, Array]) -> Array:
    import torch

    whole = torch.zeros(shape, dtype=torch.float32)
    for place, (name, *aliases) in zip(whole.chunk(len(parts) or 1), parts, strict=False):
        tensor = tensors[name].detach()
        if not tensor.is_floating_point():
            raise LoomletError(f"The tensor {name} holds {tensor.dtype}. Use a checkpoint that is not quantised.")
        if source.tied and not all(torch.equal(tensor, tensors[alias]) for alias in aliases):
            raise LoomletError(
                f"The tensors {_some([name, *aliases])} differ, though config.json ties them. "
                "Set tie_word_embeddings to false there."
            )
        place.copy_(tensor[0] if source.row else tensor.t() if source.transposed else tensor)
    return whole


def _some(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    return "; ".join(unique[:4]) + (f" and {len(unique) - 4} more" if len(unique) > 4 else "")
