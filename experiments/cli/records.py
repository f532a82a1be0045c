"""What a workdir gains as training goes: its flagfile, its history and TensorBoard's scalars."""

import contextlib
import json
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tensorboardX import summary
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from experiments.cli import output
from kgjax import events
from kgjax.core import ownership, storage
from kgjax.runs.workdir import EVENTS, FLAGFILE, HISTORY, TENSORBOARD


class Recorder:
    """A `progress` callback. It writes nothing until training starts, when the workdir is held.

    Training goes on if the history or the scalars cannot be written, since its checkpoint has them.

    Args:
      place: gives the folder that the run writes in, once training has started.
      seeds: all the run's seeds.
      flagfile: the text of its flagfile.
    """

    def __init__(self, place: Callable[[], Path], seeds: tuple[int, ...], flagfile: str) -> None:
        self._place, self._seeds, self._flagfile = place, seeds, flagfile
        self._failed: set[str] = set()
        self._started = False
        self._events_name = f"events.out.tfevents.{int(time.time())}{ownership.EVENTS_SUFFIX}"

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
        # SummaryWriter writes in a thread, and blocks for good once a failed write has ended that.
        path = self._workdir / TENSORBOARD / f"seed_{row['seed']}" / self._events_name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            if not file.tell():
                file.write(_tfrecord(file_version="brain.Event:2"))
            for name, value in row.items():
                if name not in ("seed", "step"):
                    file.write(_tfrecord(step=row["step"], summary=summary.scalar(name, value)))


def _tfrecord(**fields: Any) -> bytes:
    """A TensorBoard event as it is stored: its length and its bytes, each with a checksum."""
    event = Event(wall_time=time.time(), **fields).SerializeToString()
    length = struct.pack("<Q", len(event))
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (length, event))
