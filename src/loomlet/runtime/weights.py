"""Giving an opened model its weights. In int8 they are prepared once, kept on the disk, and mapped from there."""

from contextlib import suppress
from pathlib import Path

from loomlet import ops
from loomlet.arrays import NUMPY, Place, placed
from loomlet.errors import LoomletError
from loomlet.files import write_text
from loomlet.machine import cache_folder, cache_key, memory
from loomlet.messages import log
from loomlet.models.layers import Linear
from loomlet.models.network import Network
from loomlet.ops.quantised import adds_in_16_bits
from loomlet.store.bundles import Stored
from loomlet.store.mapped import Arrays, map_arrays, write_arrays

SOURCES = "runtime/weights.py", "runtime/calibration.*", "ops/constants.py", "ops/quantis*.py", "store/mapped.py"


def load_weights(stored: Stored, engine: ops.Engine) -> None:
    network = stored.bundle.network
    if engine.int8:
        return _install(network, _cached(stored), engine.place)
    _check_room(network)
    network.assign(stored.weights()).to(engine.device, learning=False)
    if engine.path == "cuda":  # or each product would convert them again
        network.embeddings = {name: table.to(engine.dtype) for name, table in network.embeddings.items()}
        for layer in network.modules():
            if isinstance(layer, Linear):
                layer.weight, layer.bias = layer.weight.to(engine.dtype), layer.bias.to(engine.dtype)


def _check_room(network: Network) -> None:
    if (needed := 4 * network.size) > memory():
        raise LoomletError(f"This model needs {needed / 1e9:,.1f} GB to load, and there are {memory() / 1e9:,.1f}.")


def _cached(stored: Stored) -> Arrays:
    """A model has one file in the cache, which is replaced when the model changes."""
    origin = str(stored.files[0].resolve())
    path = cache_folder() / "int8" / f"{cache_key(origin)}.arrays"
    stamp = _stamp(stored)
    with suppress(OSError, TypeError, ValueError):
        arrays, its_stamp = map_arrays(path)
        if its_stamp == stamp:
            return arrays
    _check_room(stored.bundle.network)
    log.info("Preparing the weights in int8. This happens once for each model.")
    from .calibration import in_int8

    arrays = in_int8(stored)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_unused(path, origin)
        write_text(path.with_suffix(".origin"), origin)
        write_arrays(path, arrays, stamp)
        return map_arrays(path)[0]
    except (OSError, UnicodeError) as error:
        log.warning("Cannot keep them in %s (%s), so each start prepares them.", path.parent, error)
        return arrays


def _stamp(stored: Stored) -> str:
    """Changes with the weights' files, the model's settings and the code that prepares them."""
    facts = [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in map(Path.stat, stored.files)]
    return cache_key((facts, stored.bundle.config, adds_in_16_bits()), *SOURCES)


def _remove_unused(path: Path, origin: str) -> None:
    """Whatever else the model has in the cache, and the weights of models that have been deleted or moved."""
    for note in path.parent.glob("*.origin"):
        with suppress(OSError):
            if (its_origin := note.read_text(encoding="utf-8")) == origin or not Path(its_origin).exists():
                for file in set(path.parent.glob(f"{note.stem}.*")) - {path}:
                    file.unlink()


def _install(network: Network, arrays: Arrays, place: Place) -> None:
    weights = {name: placed(array, place) for name, array in arrays.items()}

    def quantised(name: str, outputs: int) -> ops.Quantised:
        return ops.Quantised._make([*(weights[f"{name}.{field}"] for field in ops.Quantised._fields[:-1]), outputs])

    if "output.weight" in weights:
        network.output = quantised("output", network.vocab_size)
    for name, layer in network.named_modules():
        if isinstance(layer, Linear):
            layer.weight, layer.bias = quantised(name, len(layer.bias)), None
    network.assign(weights)
    if place != NUMPY:
        network.to(place, learning=False)
