"""The tensors in a folder: safetensors or PyTorch's pickles, in one file or in shards."""

import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError, safe_open

from loomlet.arrays import Array
from loomlet.errors import LoomletError
from loomlet.files import replacing

from .documents import inside, read_json, reading

WEIGHTS = "model.safetensors"
LAYOUTS = WEIGHTS, f"{WEIGHTS}.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"  # the best first

Shapes = dict[str, tuple[int, ...]]


def weight_files(folder: Path, exists: Callable[[Path], bool] = Path.is_file) -> list[Path]:
    """Those of the best layout that exists, or none."""
    first = next((name for name in LAYOUTS if exists(folder / name)), None)
    if first is None or not first.endswith(".json"):
        return [folder / first] if first else []
    with reading(folder / first):
        shards = sorted(set(read_json(folder / first)["weight_map"].values()))
        return [inside(folder, name, first) for name in shards]


def read_shapes(files: list[Path]) -> Shapes:
    """Without reading any values."""
    shapes: Shapes = {}
    for path in files:
        with reading(path):
            if path.suffix == ".safetensors":
                with safe_open(path, "np") as file:
                    names = file.keys()
                    shapes |= {name: tuple(file.get_slice(name).get_shape()) for name in names}
            else:
                import torch

                with torch.serialization.skip_data():
                    shapes |= {name: tuple(tensor.shape) for name, tensor in _unpickle(path).items()}
    return shapes


def read_tensors(files: list[Path]) -> dict[str, Array]:
    """Mapped into memory, where the format allows it."""
    from safetensors.torch import load_file

    tensors: dict[str, Array] = {}
    for path in files:
        with reading(path):
            tensors |= load_file(path) if path.suffix == ".safetensors" else _unpickle(path)
    return tensors


def _unpickle(path: Path) -> dict[str, Array]:
    import torch

    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError as error:
        raise LoomletError(
            f"{path} is damaged, or could run code: it holds more than tensors, or is in the format from before "
            "PyTorch 1.6. Use a copy in safetensors."
        ) from error


def write_tensors(path: Path, tensors: dict[str, Array], header: dict[str, str] | None = None) -> None:
    from safetensors.torch import save_file

    with replacing(path) as draft:
        draft.touch()
        mode = draft.stat().st_mode  # safetensors makes its files private
        try:
            save_file({name: tensor.detach().cpu() for name, tensor in tensors.items()}, draft, header)
        except SafetensorError as error:
            raise LoomletError(f"{path} could not be written; any earlier one is intact. {error}") from error
        draft.chmod(mode)
