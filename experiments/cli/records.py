"""What a workdir gains as training goes: its flagfile, its history and TensorBoard's scalars."""

import contextlib
import json
from pathlib import Path
from typing import Any, override

from tensorboardX import SummaryWriter

from experiments.cli.training import FLAGFILE
from kgjax import events, storage
from kgjax.training.workdir import HISTORY

TENSORBOARD = "tensorboard"


class Recorder(contextlib.AbstractContextManager):
    """A `progress` callback. It writes nothing until training starts, when the workdir is held."""

    def __init__(self, workdir: Path, seeds: tuple[int, ...], flagfile: str) -> None:
        self._workdir, self._seeds, self._flagfile = workdir.absolute(), seeds, flagfile
        self._writers: dict[int, SummaryWriter] = {}
        self._started = False

    @override
    def __exit__(self, *exception: object) -> None:
        for writer in self._writers.values():
            writer.close()

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Started) and not self._started:
            self._started = True
            storage.write_text(self._workdir / FLAGFILE, self._flagfile)
            self._rewind(event)
        elif isinstance(event, events.EpochEnded):
            with (self._workdir / HISTORY).open("a", encoding="utf-8") as history:
                history.write(json.dumps(event.row) + "\n")
            self._plot(event.row)

    def _rewind(self, start: events.Started) -> None:
        """Drops what was recorded after the point from which training continues."""
        path = self._workdir / HISTORY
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
        for stale in (self._workdir / TENSORBOARD).glob("seed_*/events.out.tfevents.*"):
            stale.unlink()
        for row in rows:
            self._plot(row)

    def _plot(self, row: dict[str, Any]) -> None:
        seed = row["seed"]
        if seed not in self._writers:
            folder = self._workdir / TENSORBOARD / f"seed_{seed}"
            self._writers[seed] = SummaryWriter(str(folder), flush_secs=5)
        for name, value in row.items():
            if name not in ("seed", "step"):
                self._writers[seed].add_scalar(name, value, row["step"])
