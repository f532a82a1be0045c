"""What a workdir gains as training goes: its history, and TensorBoard's scalars."""

import contextlib
import json
import struct
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboardX import summary
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from kgjax import events, hosts
from kgjax.core import ownership
from kgjax.runs.workdir import EVENTS, HISTORY, TENSORBOARD
from kgjax.training.outcome import load_checkpoint


class Recorder:
    """A `progress` callback that writes each epoch's row in `folder`, and passes all events on.

    Training goes on if the rows cannot be written, since its checkpoint has them.
    """

    def __init__(self, folder: Path, progress: events.Progress) -> None:
        self._folder, self._progress = folder.absolute(), progress
        self._writers = {HISTORY: self._append, TENSORBOARD: self._plot}
        self._events_name = f"events.out.tfevents.{int(time.time())}{ownership.EVENTS_SUFFIX}"

    def rewind(self, checkpoint: Path) -> None:
        """Replaces what the folder has recorded by the rows from which training continues."""
        outcomes = load_checkpoint(checkpoint) if checkpoint.exists() else []
        recorded = [*self._folder.glob(EVENTS), self._folder / HISTORY]
        for path in list(filter(ownership.is_own, recorded)):
            with contextlib.suppress(OSError):  # The next write gives the warning.
                path.unlink()
        for row in (row for outcome in outcomes for row in outcome.history):
            self._write(row)

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.EpochEnded) and hosts.is_first():
            self._write(event.row)
        self._progress(event)

    def _write(self, row: Mapping[str, Any]) -> None:
        for name, write in list(self._writers.items()):
            try:
                write(row)
            except OSError as error:
                del self._writers[name]
                failure = f"cannot write {self._folder / name}: {error.strerror or error}"
                self._progress(events.Note(f"Warning: {failure}. Training goes on without it."))

    def _append(self, row: Mapping[str, Any]) -> None:
        with (self._folder / HISTORY).open("a", encoding="utf-8") as history:
            history.write(json.dumps(row) + "\n")

    def _plot(self, row: Mapping[str, Any]) -> None:
        # SummaryWriter writes in a thread, and blocks for good once a failed write has ended that.
        path = self._folder / TENSORBOARD / f"seed_{row['seed']}" / self._events_name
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
