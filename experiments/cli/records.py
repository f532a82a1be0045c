"""What a workdir gains as training goes: its flagfile, its history and TensorBoard's scalars."""

import contextlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, override

from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event

from experiments.cli import output
from kgjax import events, ownership, storage
from kgjax.training.workdir import EVENTS, FLAGFILE, HISTORY, TENSORBOARD

_FLUSH_SECONDS = 5


class Recorder(contextlib.AbstractContextManager):
    """A `progress` callback. It writes nothing until training starts, when the workdir is held.

    Training goes on if the history or the scalars cannot be written, since its checkpoint has them.

    Args:
      place: gives the folder that the run writes in, once training has started.
      seeds: all the run's seeds.
      flagfile: the text of its flagfile.
    """

    def __init__(self, place: Callable[[], Path], seeds: tuple[int, ...], flagfile: str) -> None:
        self._place, self._seeds, self._flagfile = place, seeds, flagfile
        # SummaryWriter writes in a thread, and blocks for good once a failed write has ended that.
        self._writers: dict[int, EventsWriter] = {}
        self._failed: set[str] = set()
        self._started, self._flushed = False, time.monotonic()

    @override
    def __exit__(self, *exception: object) -> None:
        self._close()

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Started) and not self._started:
            self._started, self._workdir = True, self._place().absolute()
            path = self._workdir / FLAGFILE
            if not path.exists() or path.read_bytes() != self._flagfile.encode():
                storage.write_text(path, self._flagfile)
            self._rewind(event)
        elif isinstance(event, events.EpochEnded):
            self._attempt(HISTORY, self._append, event.row)
            self._attempt(TENSORBOARD, self._plot, event.row)
        elif isinstance(event, events.Trained):
            self._close()

    def _attempt(self, name: str, write: Callable[..., object], *arguments: Any) -> None:
        if name in self._failed:
            return
        try:
            write(*arguments)
        except OSError as error:
            self._failed.add(name)
            output.note(
                f"Warning: cannot write {self._workdir / name}: {error.strerror or error}. "
                "Training goes on without it."
            )

    def _close(self) -> None:
        while self._writers:
            writer = self._writers.popitem()[1]
            self._attempt(TENSORBOARD, writer.flush)
            with contextlib.suppress(OSError):
                writer.close()

    def _append(self, row: dict[str, Any]) -> None:
        with (self._workdir / HISTORY).open("a", encoding="utf-8") as history:
            history.write(json.dumps(row) + "\n")

    def _rewind(self, start: events.Started) -> None:
        """Drops what was recorded after the point from which training continues."""
        path = self._workdir / HISTORY
        ownership.require_own([path])
        ended = self._seeds[: self._seeds.index(start.seeds[0])]
        rows = []
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with contextlib.suppress(ValueError):  # A kill may have cut the last line short.
                row = json.loads(line)
                if row["seed"] in ended or (
                    row["seed"] in start.seeds and row["step"] <= start.step
                ):
                    rows.append(row)
        storage.write_text(path, "".join(json.dumps(row) + "\n" for row in rows))
        for stale in filter(ownership.is_own, list(self._workdir.glob(EVENTS))):
            self._attempt(TENSORBOARD, stale.unlink)
        for row in rows:
            self._attempt(TENSORBOARD, self._plot, row)

    def _plot(self, row: dict[str, Any]) -> None:
        seed = row["seed"]
        if seed not in self._writers:
            folder = self._workdir / TENSORBOARD / f"seed_{seed}"
            folder.mkdir(parents=True, exist_ok=True)
            self._writers[seed] = EventsWriter(str(folder / "events"), ownership.EVENTS_SUFFIX)
        for name, value in row.items():
            if name not in ("seed", "step"):
                scalar = summary.scalar(name, value)
                event = Event(wall_time=time.time(), step=row["step"], summary=scalar)
                self._writers[seed].write_event(event)
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            for writer in self._writers.values():
                writer.flush()
            self._flushed = time.monotonic()
