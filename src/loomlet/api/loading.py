"""`load`."""

from functools import partial
from pathlib import Path

from loomlet.config.hardware import Hardware, hardware_of
from loomlet.runtime.choice import choose
from loomlet.runtime.weights import load_weights
from loomlet.store.bundles import Stored
from loomlet.store.folder import Bundle
from loomlet.store.opening import open_model

from .model import Model


def load(
    model: str | Path, *, device: str | None = "auto", precision: str | None = "auto", threads: int | None = None
) -> Model:
    """Open a folder that `train` wrote, a Hugging Face folder, or a model on the hub by its name."""
    loaded = _loaded(hardware_of(device, precision, threads), open_model(model))
    name = Path(model).absolute() if Path(model).exists() else model
    loaded.load_again = partial(load, name, device=device, precision=precision, threads=threads)
    return loaded


def _loaded(hardware: Hardware, stored: Stored) -> Model:
    bundle, choice = stored.bundle, choose(hardware, training=not stored.has_int8)
    load_weights(stored, choice.engine)
    if isinstance(bundle, Bundle):  # each kind's code is imported only for a model of that kind
        from .translator import Translator

        return Translator(bundle, choice.ready())
    if any(head.kind == "lm" for head in bundle.config.heads.values()):
        from .language_model import LanguageModel

        return LanguageModel(bundle, choice.ready())
    from .predictor import Predictor

    return Predictor(bundle, choice.ready())
