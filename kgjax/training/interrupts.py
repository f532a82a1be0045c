"""Ctrl-C and SIGTERM, held back until training can save a checkpoint."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(KeyboardInterrupt):
    """Training stopped on `signal_number`, after saving a checkpoint."""

    def __init__(self, signal_number: int, step: int, path: Path) -> None:
        super().__init__(f"Stopped at step {step:,} and saved {path}. Run again to resume.")
        self.signal_number = signal_number


@contextlib.contextmanager
def deferred(enabled: bool) -> Iterator[list[int]]:
    """Yields a list that collects the signals. A second Ctrl-C is not held back."""
    received: list[int] = []
    if not enabled or threading.current_thread() is not threading.main_thread():
        yield received
        return

    def collect(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    previous = {number: signal.signal(number, collect) for number in _SIGNALS}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
