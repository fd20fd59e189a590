"""Train and run your own Transformer on the machine you have."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import LoomletError

if TYPE_CHECKING:
    from .api.evaluation import evaluate
    from .api.loading import load
    from .api.training import resume, train
    from .api.translator import Translator

__all__ = ["LoomletError", "Translator", "evaluate", "load", "resume", "train"]
_HOMES = {
    "evaluate": "evaluation",
    "resume": "training",
    "train": "training",
    "Translator": "translator",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    """PyTorch takes a second to import, so nothing is imported until it is used."""
    if name not in _HOMES:
        raise AttributeError(f"module 'loomlet' has no attribute {name!r}")
    return getattr(import_module(f".api.{_HOMES[name]}", __name__), name)
