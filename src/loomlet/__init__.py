"""Train, fine-tune and run your own Transformer on the machine you have."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import LoomletError
from .messages import set_up_logger

if TYPE_CHECKING:
    from .api.evaluation import evaluate
    from .api.export import export
    from .api.language_model import LanguageModel
    from .api.loading import load
    from .api.predictor import Predictor
    from .api.training import resume, train
    from .api.translator import Translator
    from .tasks.head import Prediction

__all__ = [
    "LanguageModel",
    "LoomletError",
    "Prediction",
    "Predictor",
    "Translator",
    "evaluate",
    "export",
    "load",
    "resume",
    "train",
]
_HOMES = {
    "evaluate": "api.evaluation",
    "export": "api.export",
    "load": "api.loading",
    "resume": "api.training",
    "train": "api.training",
    "LanguageModel": "api.language_model",
    "Prediction": "tasks.head",
    "Predictor": "api.predictor",
    "Translator": "api.translator",
}


def __getattr__(name: str) -> Any:
    """PyTorch takes a second to import, so nothing is imported until it is used."""
    if name not in _HOMES:
        raise AttributeError(f"module 'loomlet' has no attribute {name!r}")
    set_up_logger()  # now, so that it undoes nothing that a program sets later
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
