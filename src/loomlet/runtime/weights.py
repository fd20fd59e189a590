"""Giving an opened model its weights. In int8 they are prepared once, kept on the disk, and mapped from there."""

import hashlib
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch

from loomlet import ops
from loomlet.errors import LoomletError
from loomlet.files import replacing, write_text
from loomlet.machine import cache_folder, memory
from loomlet.messages import log
from loomlet.models.layers import Linear
from loomlet.models.network import Network
from loomlet.ops import quantised
from loomlet.store.bundles import Stored

OUTPUT = "output"  # the name of the output layer among the linear ones


def load_weights(stored: Stored, engine: ops.Engine) -> None:
    network = stored.bundle.network.requires_grad_(False)
    if (needed := 4 * network.size) > memory():
        raise LoomletError(f"This model needs {needed / 1e9:,.1f} GB to load, and there are {memory() / 1e9:,.1f}.")
    if engine.int8:
        _install(network, _cached(stored))
    else:
        network.load_state_dict(stored.weights(), assign=True)
        network.to(engine.device)
        for layer in network.modules() if engine.path == "cuda" else ():
            if isinstance(layer, Linear) or layer is network.embeddings:  # or each product would convert them again
                layer.to(engine.dtype)


def _cached(stored: Stored) -> dict[str, Any]:
    """A model has one file in the cache, which is replaced when the model changes."""
    origin = str(stored.files[0].resolve())
    path = cache_folder() / "int8" / f"{hashlib.sha256(origin.encode(errors='replace')).hexdigest()[:24]}.pt"
    stamp = _stamp(stored)
    with suppress(OSError, RuntimeError, EOFError, UnpicklingError):
        if (prepared := _mapped(path))["stamp"] == stamp:
            return prepared
    log.info("Preparing the weights in int8. This happens once for each model.")
    prepared = _prepare(stored) | {"stamp": stamp}
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_orphans(path.parent)
        write_text(path.with_suffix(".origin"), origin)
        with replacing(path) as draft:
            torch.save(prepared, draft)
        return _mapped(path)
    except (OSError, RuntimeError, UnicodeError) as error:
        log.warning("Cannot keep them in %s (%s), so each start prepares them.", path.parent, error)
        return prepared


def _mapped(path: Path) -> dict[str, Any]:
    return torch.load(path, mmap=True, weights_only=True)  # unlike safetensors, it puts tensors on cache lines


def _stamp(stored: Stored) -> str:
    """Changes with the weights' files, the model's settings and the code that prepares them."""
    facts = [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in map(Path.stat, stored.files)]
    digest = hashlib.sha256(f"{facts} {stored.bundle.config!r} {quantised.largest_weight()}".encode())
    here = Path(__file__)
    for source in here, Path(quantised.__file__), *sorted(here.parent.glob("calibration.*")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def _remove_orphans(folder: Path) -> None:
    """Weights whose model has been deleted or moved go too."""
    for note in folder.glob("*.origin"):
        with suppress(OSError):
            if not Path(note.read_text(encoding="utf-8")).exists():
                note.with_suffix(".pt").unlink(missing_ok=True)
                note.unlink()


@torch.no_grad()
def _prepare(stored: Stored) -> dict[str, Any]:
    from .calibration import input_moments

    network = stored.bundle.network
    network.load_state_dict(stored.weights(), assign=True)
    moments, others, layers = input_moments(stored.bundle), network.state_dict(), {}
    with ops.Engine(threads=1).running():
        for name, layer in network.named_modules():
            if isinstance(layer, Linear):
                layers[name] = quantised.quantise(layer.weight, layer.bias, *moments[layer.weight])
                del others[f"{name}.weight"], others[f"{name}.bias"]
        if (table := network.table("output")) in moments:
            # What all tokens' rows share is large, and moves every logit alike, which no softmax notices.
            layers[OUTPUT] = quantised.quantise(table - table.mean(0), network.output_bias, *moments[table])
    # Cloned, since a tensor that is a view of a mapped file would be saved with the whole file.
    others = {name: x.bfloat16() if name.startswith("embeddings.") else x.clone() for name, x in others.items()}
    return {"layers": {name: tuple(layer) for name, layer in layers.items()}, "others": others}


def _install(network: Network, prepared: dict[str, Any]) -> None:
    layers: dict[str, tuple[Any, ...]] = prepared["layers"]
    modules = dict(network.named_modules())
    for name, tensors in layers.items():
        if name == OUTPUT:
            network.output = ops.Quantised(*tensors)
        else:
            layer: Any = modules[name]
            del layer.weight
            layer.weight, layer.bias = ops.Quantised(*tensors), None
    network.load_state_dict(prepared["others"], assign=True)
