import json
import struct

from tensorboardX.proto.event_pb2 import Event

from experiments.cli.records import Recorder
from kgjax import events
from kgjax.config import Config


def record(folder, seed, steps):
    with Recorder(folder, (5, 3), "--dim=8\n") as recorder:
        recorder(events.Started(Config(), (seed,), 1, 1, steps[0] - 1, 9))
        for step in steps:
            recorder(events.EpochEnded({"seed": seed, "epoch": step, "step": step, "loss": 0.5}))


def plotted(folder, seed):
    steps = []
    for path in (folder / "tensorboard" / f"seed_{seed}").iterdir():
        raw = path.read_bytes()
        while raw:
            (size,) = struct.unpack_from("<Q", raw)
            event, raw = Event.FromString(raw[12 : 12 + size]), raw[16 + size :]
            steps += [event.step for value in event.summary.value if value.tag == "loss"]
    return steps


def test_a_resume_repeats_no_epoch(tmp_path):
    record(tmp_path, 5, [1, 2, 3, 4])
    record(tmp_path, 3, [1, 2, 3])
    with (tmp_path / "history.jsonl").open("a") as history:
        history.write('{"seed": 3, "ep')
    record(tmp_path, 3, [2, 3, 4])
    rows = map(json.loads, (tmp_path / "history.jsonl").read_text().splitlines())
    expected = [(seed, step) for seed in (5, 3) for step in (1, 2, 3, 4)]
    assert [(row["seed"], row["step"]) for row in rows] == expected
    assert plotted(tmp_path, 5) == plotted(tmp_path, 3) == [1, 2, 3, 4]


def test_a_fresh_start_leaves_no_stale_scalars(tmp_path):
    record(tmp_path, 5, [1, 2, 3])
    record(tmp_path, 3, [1, 2, 3])
    record(tmp_path, 5, [1])
    assert (plotted(tmp_path, 5), plotted(tmp_path, 3)) == ([1], [])
