"""A model of one stack, as users hold it: `predict` and `embed`."""

from loomlet.ops import Engine
from loomlet.store.bundles import StackBundle

from .model import Model


class Predictor(Model):
    def __init__(self, bundle: StackBundle, engine: Engine) -> None:
        super().__init__(engine)
        self.bundle = bundle
