"""`load`."""

from pathlib import Path

from loomlet.config.recipe import hardware_of
from loomlet.runtime.choice import choose
from loomlet.store.folder import Bundle
from loomlet.store.opening import open_model

from .model import Model
from .predictor import Predictor
from .translator import Translator


def load(
    model: str | Path, *, device: str | None = "auto", precision: str | None = "auto", threads: int | None = None
) -> Model:
    """Open a folder that `train` wrote, a Hugging Face folder, or a model on the hub by its name."""
    choice, stored = choose(hardware_of(device, precision, threads)), open_model(model)
    bundle = stored.bundle
    bundle.network.load_state_dict(stored.weights(), assign=True)
    bundle.network.requires_grad_(False).to(choice.engine.device)
    return Translator(bundle, choice.ready()) if isinstance(bundle, Bundle) else Predictor(bundle, choice.ready())
