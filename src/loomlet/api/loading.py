"""`load`."""

from pathlib import Path

from loomlet.config.recipe import hardware_of
from loomlet.runtime.choice import choose
from loomlet.runtime.weights import load_weights
from loomlet.store.folder import Bundle
from loomlet.store.opening import open_model

from .language_model import LanguageModel
from .model import Model
from .predictor import Predictor
from .translator import Translator


def load(
    model: str | Path, *, device: str | None = "auto", precision: str | None = "auto", threads: int | None = None
) -> Model:
    """Open a folder that `train` wrote, a Hugging Face folder, or a model on the hub by its name."""
    hardware, stored = hardware_of(device, precision, threads), open_model(model)
    bundle = stored.bundle
    choice = choose(hardware, training=not stored.has_int8)
    load_weights(stored, choice.engine)
    if isinstance(bundle, Bundle):
        return Translator(bundle, choice.ready())
    return (LanguageModel if any(head.kind == "lm" for head in bundle.config.heads.values()) else Predictor)(
        bundle, choice.ready()
    )
