"""Letting a step finish before Ctrl-C or SIGTERM takes effect."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupts() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether a signal has come. A second signal interrupts at once."""
    received = []

    def note(number: int, frame: object) -> None:
        received.append(time.monotonic())
        if received[-1] - received[0] > 0.5:  # `timeout` sends one signal twice
            raise KeyboardInterrupt

    handled = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, note) for number in handled}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
