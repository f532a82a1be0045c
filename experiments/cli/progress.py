"""Training's progress on standard error: a bar on a terminal, and otherwise plain lines."""

import contextlib
import datetime
import statistics
import sys
import time
from typing import Any, override

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from experiments.cli import output
from kgjax import events
from kgjax.data.labelled import counted

_SECONDS_BETWEEN_LINES = 10.0
_LATENT = {
    "kl": "KL {:.3g}",
    "posterior_scale": "posterior scale {:.2f}",
    "components_used": "components used {:.3g}",
    "flow_shift": "flow shift {:.3g}",
}


class Display(contextlib.AbstractContextManager):
    """A `progress` callback. Where several runs train together, it shows their mean."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, force_terminal=sys.stderr.isatty())
        self._bar: Progress | None = None
        self._stepped: events.Stepped | None = None
        self._epochs = 0
        # The rows of the latest epoch that validated.
        self._measured: list[dict[str, Any]] = []
        self._last_line, self._unshown = time.monotonic(), False

    @override
    def __exit__(self, *exception: object) -> None:
        self._finish()

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.Note():
                if self._stepped and self._stepped.step == self._stepped.total_steps:
                    self._finish()
                output.note(event.text)
            case events.Trained():
                self._finish()
            case events.Started():
                self._finish()
                self._start(event)
            case events.Stepped():
                if self._stepped is None:  # The first step's time is mostly compilation.
                    self._last_line = time.monotonic()
                self._stepped, self._unshown = event, True
                self._show()
            case events.EpochEnded(row) if "valid_mrr" in row or "posterior_scale" in row:
                same_epoch = [other for other in self._measured if other["epoch"] == row["epoch"]]
                self._measured, self._unshown = [*same_epoch, row], True

    def _start(self, event: events.Started) -> None:
        config, seeds = event.config, list(dict.fromkeys(event.seeds))
        runs = f"{len(event.seeds)} runs of " if len(event.seeds) > len(seeds) else ""
        output.note(
            f"Training {runs}{config.model} ({event.parameters:,} parameters) on "
            f"{counted(event.devices, 'device')}, seed{'s' * (len(seeds) > 1)} "
            f"{', '.join(map(str, seeds))}: up to {counted(config.epochs, 'epoch')} "
            f"in batches of {config.batch_size:,}."
        )
        if event.step:
            output.note(f"Resuming at step {event.step:,} of {event.total_steps:,}.")
        self._epochs, self._measured, self._stepped = config.epochs, [], None
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            status = TextColumn("{task.description}", markup=False)
            self._bar = Progress(
                BarColumn(bar_width=12),
                status,
                console=self._console,
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            self._bar.add_task("compiling", total=event.total_steps, completed=event.step)
            self._bar.start()

    def _show(self) -> None:
        assert self._stepped is not None
        if self._bar is not None:
            status = "  ".join(self._status())
            self._bar.update(
                self._bar.task_ids[0], completed=self._stepped.step, description=status
            )
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._print_line()

    def _finish(self) -> None:
        if self._bar is not None:
            with contextlib.suppress(OSError):
                self._bar.stop()
            self._bar = None
        if self._unshown:
            self._print_line()

    def _print_line(self) -> None:
        output.note("  ".join([*self._status(), *self._means(_LATENT)]))
        self._last_line, self._unshown = time.monotonic(), False

    def _status(self) -> list[str]:
        now = self._stepped
        assert now is not None
        return [
            f"epoch {now.epoch}/{self._epochs}",
            f"loss {now.loss:.4g}",
            f"{now.triples_per_second:,.0f} triples/s",
            *self._means({"valid_mrr": "valid MRR {:.3f}"}),
            f"{datetime.timedelta(seconds=round(now.seconds_left))} left",
        ]

    def _means(self, templates: dict[str, str]) -> list[str]:
        return [
            template.format(statistics.fmean(values))
            for name, template in templates.items()
            if (values := [row[name] for row in self._measured if name in row])
        ]
