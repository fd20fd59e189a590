"""The `loomlet` command: how it starts and how it ends."""

import gc
import re
import signal
import sys
import time

STARTED = time.monotonic()  # `--minutes` counts from here


def main() -> None:
    from loomlet.errors import LoomletError
    from loomlet.messages import log

    from .commands import app

    sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(100_000)  # importing PyTorch makes many objects and no garbage
    try:
        app(prog_name="loomlet")
    except (LoomletError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(2)
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and not re.search("can't allocate memory|out of memory", str(error)):
            raise
        log.error("Error: the memory ran out. Use a smaller model or batch.tokens, or less data at a time.")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # spares the exit a walk through them all
