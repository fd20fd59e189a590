"""Messages for the user, on standard error. `logging.getLogger("loomlet").setLevel("WARNING")` quiets them."""

import logging
import re
import sys


def inert(text: str) -> str:
    """The text with its control characters spelt out, so that a terminal does not act on them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(inert(record.getMessage()), file=sys.stderr, flush=True)  # a progress bar swaps the stream


log = logging.getLogger("loomlet")
log.addHandler(_Handler())
log.setLevel(log.level or logging.INFO)
log.propagate = False
