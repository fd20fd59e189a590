"""Messages for the user, on standard error. `logging.getLogger("loomlet").setLevel("WARNING")` quiets them."""

import re
import sys
from functools import cache
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from logging import Logger


def inert(text: str) -> str:
    """The text with its control characters spelt out, so that a terminal does not act on them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@cache
def set_up_logger() -> Logger:
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            print(inert(record.getMessage()), file=sys.stderr, flush=True)  # a progress bar swaps the stream

    logger = logging.getLogger("loomlet")
    logger.addHandler(Handler())
    logger.setLevel(logger.level or logging.INFO)
    logger.propagate = False
    return logger


class _OnDemand:
    """A short command has nothing to say, and importing `logging` would be a twentieth of its time."""

    def __getattr__(self, name: str) -> Any:
        return getattr(set_up_logger(), name)


log = cast("Logger", _OnDemand())
