"""However a run is stopped, running it again ends where an unbroken run does."""

import json
import resource
import signal

import pytest

import kgjax
from kgjax import events
from kgjax.errors import KgjaxError
from kgjax.runs import workdir
from kgjax.training import interrupts, loop
from tests import worker
from tests.support import NKGE_CONVE, assert_close, graph, settings

# Adam, dropout, batch statistics, a schedule, and seeds that train one after the other.
RICH = {**NKGE_CONVE, "seeds": [3, 4], "parallel_seeds": 1}


def assert_same_run(folder, other):
    members = [kgjax.load_model(x).embedding.members for x in (folder, other)]
    assert_close(*members, 0)
    assert len({(x / workdir.METRICS).read_text() for x in (folder, other)}) == 1
    histories = [
        [
            json.loads(line) | {"seconds": 0}
            for line in (x / workdir.HISTORY).read_text().splitlines()
        ]
        for x in (folder, other)
    ]
    # An epoch's loss is summed a dispatch at a time, so it rounds with the dispatches' lengths.
    assert_close(*histories, 1e-6)
    assert sorted(x.name for x in folder.iterdir()) == sorted(x.name for x in other.iterdir())


def test_sigkill_at_several_moments(tmp_path):
    kgjax.train(graph(), settings(**RICH), workdir=tmp_path / "unbroken")
    folder = tmp_path / "killed"
    for moment, started in [
        ({"die_at_step": 5}, ["seeds [3] from step 0"]),
        # Eight steps, the end of the first seed, and six steps of the second are saved.
        (
            {"die_writing": [workdir.CHECKPOINT, 15]},
            ["seeds [3] from step 4", "seeds [4] from step 0"],
        ),
        ({"die_writing": [workdir.MODEL, 0]}, ["seeds [4] from step 6"]),
    ]:
        process = worker.start([{"workdir": folder, "changes": RICH, **moment}])
        lines, errors = worker.wait(process)
        assert (process.returncode, lines) == (-signal.SIGKILL, started), errors
        with pytest.raises(KgjaxError, match="has not finished"):
            kgjax.load_model(folder)
    kgjax.train(graph(), settings(**RICH), workdir=folder)
    assert_same_run(folder, tmp_path / "unbroken")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    kgjax.train(graph(), settings(), workdir=folder)
    return folder


def after_epoch(epoch, action):
    def progress(event):
        if isinstance(event, events.EpochEnded) and event.row["epoch"] == epoch:
            action()

    return progress


def test_ctrl_c_and_sigterm_save_a_checkpoint(unbroken, tmp_path):
    handlers = [signal.getsignal(x) for x in (signal.SIGINT, signal.SIGTERM)]
    for epoch, number in [(2, signal.SIGINT), (3, signal.SIGTERM)]:
        progress = after_epoch(epoch, lambda number=number: signal.raise_signal(number))
        with pytest.raises(interrupts.Interrupted, match=f"step {3 * epoch} ") as stopped:
            kgjax.train(graph(), settings(), workdir=tmp_path, progress=progress)
        assert stopped.value.signal_number == number
    assert handlers == [signal.getsignal(x) for x in (signal.SIGINT, signal.SIGTERM)]
    seen = []
    kgjax.train(graph(), settings(), workdir=tmp_path, progress=seen.append)
    assert [event.step for event in seen if isinstance(event, events.Started)] == [9]
    assert_same_run(tmp_path, unbroken)


def test_a_signal_during_the_last_save_is_not_lost(unbroken, tmp_path, monkeypatch):
    save = loop.save_checkpoint
    with monkeypatch.context() as patch, pytest.raises(interrupts.Interrupted):
        patch.setattr(
            loop, "save_checkpoint", lambda *x: (signal.raise_signal(signal.SIGTERM), save(*x))
        )
        kgjax.train(graph(), settings(), workdir=tmp_path)
    kgjax.train(graph(), settings(), workdir=tmp_path)
    assert_same_run(tmp_path, unbroken)


def test_a_second_ctrl_c_is_not_held_back():
    with interrupts.deferred(enabled=True) as received:
        signal.raise_signal(signal.SIGINT)
        assert received == [signal.SIGINT]
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_a_full_disk_leaves_the_last_checkpoint_usable(unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    fill = after_epoch(3, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1])))
    with pytest.raises(KgjaxError, match=r"Cannot write .*checkpoint"):
        try:
            kgjax.train(graph(), settings(), workdir=tmp_path, progress=fill)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert loop.load_checkpoint(tmp_path / workdir.CHECKPOINT)[0].step >= 6
    kgjax.train(graph(), settings(), workdir=tmp_path)
    assert_same_run(tmp_path, unbroken)


def test_a_finished_run_is_returned_and_left_alone(unbroken):
    def files():
        return {x.name: x.stat().st_mtime_ns for x in unbroken.glob("[!.]*")}

    before, seen = files(), []
    model = kgjax.train(graph(), settings(), workdir=unbroken, progress=seen.append)
    assert [type(event) for event in seen] == [events.Note] and model.config == settings()
    with pytest.raises(KgjaxError, match="finished run, in which dim was 8 and is now 16"):
        kgjax.train(graph(), settings(dim=16), workdir=unbroken)
    assert files() == before
