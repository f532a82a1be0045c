import json
import resource
import struct

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter

from kgjax import events
from kgjax.runs.recorder import Recorder
from kgjax.training.outcome import Outcome, save_checkpoint


def rows(seed, steps):
    return [{"seed": seed, "epoch": step, "step": step, "loss": 0.5} for step in steps]


def record(folder, seed, steps, **saved):
    """Goes on from a checkpoint of the `saved` rows, and returns the notes."""
    checkpoint, seen = folder / "checkpoint.safetensors", []
    save_checkpoint([Outcome(history=history) for history in saved.values()], checkpoint)
    recorder = Recorder(folder, seen.append)
    recorder.rewind(checkpoint)
    for row in rows(seed, steps):
        recorder(events.EpochEnded(row))
    return [event.text for event in seen if isinstance(event, events.Note)]


def plotted(folder, seed):
    steps = []
    for path in (folder / "tensorboard" / f"seed_{seed}").iterdir():
        raw = path.read_bytes()
        while raw:
            (size,) = struct.unpack_from("<Q", raw)
            event, raw = Event.FromString(raw[12 : 12 + size]), raw[16 + size :]
            steps += [event.step for value in event.summary.value if value.tag == "loss"]
    return steps


def test_events_are_framed_as_tensorboardx_frames_them(tmp_path):
    record(tmp_path, 5, [1])
    (path,) = (tmp_path / "tensorboard" / "seed_5").iterdir()
    raw = path.read_bytes()
    (size,) = struct.unpack_from("<Q", raw)
    writer = RecordWriter(str(tmp_path / "expected"))
    writer.write(raw[12 : 12 + size])
    writer.close()
    assert raw[: 16 + size] == (tmp_path / "expected").read_bytes()


def test_a_resume_repeats_no_epoch(tmp_path):
    ended = rows(5, [1, 2, 3, 4])
    record(tmp_path, 3, [1, 2, 3], ended=ended)
    with (tmp_path / "history.jsonl").open("a") as history:
        history.write('{"seed": 3, "ep')
    record(tmp_path, 3, [2, 3, 4], ended=ended, begun=rows(3, [1]))
    found = map(json.loads, (tmp_path / "history.jsonl").read_text().splitlines())
    expected = [(seed, step) for seed in (5, 3) for step in (1, 2, 3, 4)]
    assert [(row["seed"], row["step"]) for row in found] == expected
    assert plotted(tmp_path, 5) == plotted(tmp_path, 3) == [1, 2, 3, 4]


def test_a_fresh_start_leaves_no_stale_scalars(tmp_path):
    record(tmp_path, 3, [1, 2, 3], ended=rows(5, [1, 2, 3]))
    record(tmp_path, 5, [1])
    assert (plotted(tmp_path, 5), plotted(tmp_path, 3)) == ([1], [])


def test_a_full_disk_gives_one_warning_a_file_and_never_blocks(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        notes = record(tmp_path, 5, range(1, 2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    history, tensorboard = sorted(notes)
    assert "history.jsonl: File too large" in history and "tensorboard: File" in tensorboard
    record(tmp_path, 5, [3], begun=rows(5, [1, 2]))
    assert plotted(tmp_path, 5) == [1, 2, 3]
