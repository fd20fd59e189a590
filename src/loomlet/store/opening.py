"""Opening a model of any kind, by its folder or its name on the hub; or a file of word vectors."""

import os
from pathlib import Path

from loomlet.data.text import suffix_of
from loomlet.errors import LoomletError

from .bundles import Stored
from .documents import read_json, reading
from .folder import CONFIG, Bundle
from .naming import gatherer
from .stack_folder import open_stack
from .tensors import LAYOUTS, read_shapes, weight_files


def open_model(model: str | Path) -> Stored:
    """Checks the settings, the tokenizer and the tensors' names and shapes, and reads no weights."""
    if os.path.isfile(path := os.path.expanduser(model)) and suffix_of(Path(path)) in (".txt", ".vec"):  # noqa: PTH111, PTH113
        from .vectors import read_vectors

        return read_vectors(Path(path))
    folder = locate(model)
    if not (files := weight_files(folder)):
        if (folder / "checkpoint").is_dir():
            raise LoomletError(f"{folder} has no model yet. Finish its training with `loomlet resume {folder}`.")
        raise LoomletError(
            f"{folder} is not a model folder: give one that `loomlet train` wrote, "
            f"or a Hugging Face folder with {LAYOUTS[0]} or {LAYOUTS[2]}."
        )
    settings = read_json(folder / CONFIG)
    if "format_version" not in settings:
        from .foreign.checkpoint import open_checkpoint

        with reading(folder):
            return open_checkpoint(folder, settings, files)
    bundle = open_stack(folder) if "stack" in settings else Bundle.open(folder)
    names = dict(bundle.network.named_parameters())
    return Stored(bundle, files, gatherer(bundle.network, files, read_shapes(files), {name: name for name in names}))


def locate(model: str | Path) -> Path:
    if os.path.isdir(folder := os.path.expanduser(model)):  # noqa: PTH111, PTH112  # Path's raise for odd or long names
        return Path(folder)
    from .hub import from_hub

    return from_hub(model)
