"""Opening a model of any kind, by its folder or its name on the hub."""

from pathlib import Path

from .bundles import Stored
from .folder import WEIGHTS, Bundle


def open_model(model: str | Path) -> Stored:
    folder = Path(model).expanduser()
    bundle = Bundle.open(folder)
    return Stored(bundle, [folder / WEIGHTS], bundle.network.state_dict)
