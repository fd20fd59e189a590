"""What `load` returns, whatever the model's kind."""

from collections.abc import Callable
from typing import Any

from loomlet.errors import LoomletError
from loomlet.ops import Engine

VERBS = "translate", "generate", "predict", "embed"
HELPERS = (
    "translations", "translate_xliff", "glossary", "generations", "stream", "summarise", "translate_like", "answer",
    "choose", "embed_words",
)  # fmt: skip


class WrongKind(LoomletError, AttributeError):
    """A model was asked for what only another kind can do."""


class Model:
    """A loaded model. Several threads may use one at once."""

    load_again: Callable[[], Model]

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def __reduce__(self) -> tuple[Callable[[], Model], tuple[()]]:
        """A pickle holds where it came from, since its weights and kernels are laid out for this processor."""
        return self.load_again, ()

    def __getattr__(self, name: str) -> Any:
        if name not in VERBS + HELPERS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        able = " or ".join(f"`{verb}`" for verb in VERBS if hasattr(type(self), verb))
        raise WrongKind(f"This kind of model has no `{name}`. Use {able}, or another model.")


def checked_text(text: object) -> str:
    try:
        str.encode(text)  # type: ignore[arg-type]
    except TypeError, UnicodeError:
        raise LoomletError(f"A text must be a valid string, not {text!r:.80}.") from None
    return str(text)
