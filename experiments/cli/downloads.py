"""A download's progress on standard error: a bar on a terminal, and otherwise one line."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from experiments.cli import output


@contextlib.contextmanager
def shown() -> Iterator[Callable[[str, int, int], None]]:
    """Yields `load_dataset`'s `progress` callback, which shows nothing until it is called."""
    console = Console(stderr=True, force_terminal=sys.stderr.isatty())
    bar = Progress(
        BarColumn(), DownloadColumn(), TimeRemainingColumn(), console=console, transient=True
    )
    task, current = bar.add_task(""), None

    def report(description: str, done: int, total: int) -> None:
        nonlocal current
        if description != current:
            current = description
            output.note(description)
            bar.reset(task)
            if console.is_terminal:
                bar.start()
        bar.update(task, completed=done, total=total or None)

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
