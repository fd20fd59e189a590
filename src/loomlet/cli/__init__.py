"""The `loomlet` command: how it starts and how it ends."""

import atexit
import gc
import os
import re
import signal
import sys
import time

STARTED = time.monotonic()  # `--minutes` counts from here
SHORT_COMMANDS = "translate", "generate", "predict", "embed"  # often over in a fraction of a second


def main() -> None:
    """A fifth of a short command would go on collecting garbage while libraries are imported, and on unloading them."""
    gc.set_threshold(1_000_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(100_000))  # only the first collection waits so long
    succeeded = False
    atexit.register(lambda: succeeded and os._exit(0))  # it runs after the handlers of all that is imported later
    try:
        if "--help" not in sys.argv:
            from .start_up import defer_imports, preload

            preload()
            if sys.argv[1:] and sys.argv[1] in SHORT_COMMANDS:
                defer_imports()
        _run()
    except KeyboardInterrupt:
        sys.exit(130)
    succeeded = True


def _run() -> None:
    """Returns only on success."""
    from loomlet.errors import LoomletError
    from loomlet.messages import log

    from .commands import app

    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: PTH123, SIM115 (started with it closed)
    sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="loomlet")
    except SystemExit as ending:
        if ending.code:
            raise
        sys.stdout.flush()
    except (LoomletError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(2)
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and not re.search("can't allocate memory|out of memory", str(error)):
            raise
        log.error("Error: the memory ran out. Use a smaller model or batch.tokens, or less data at a time.")
        sys.exit(2)
    finally:
        gc.freeze()  # spares an ordinary exit a walk through every object
