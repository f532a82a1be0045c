"""Real processes meet on 127.0.0.1 only. A cluster's settings are only ever mocked."""

import json
import signal
import socket
from unittest import mock

import jax
import pytest

import kgjax
from kgjax import hosts
from kgjax.errors import KgjaxError
from kgjax.runs import staging, workdir
from tests import worker
from tests.support import assert_close, graph, model_scores, random_triples, settings

SHARDED = {"encoder": "memory", "optimizer": "adam", "dropout": 0.1, "shard_table": True}
SEEDS = {"seeds": [0, 1]}


@pytest.fixture
def initialize(monkeypatch):
    monkeypatch.setattr(jax.distributed, "initialize", mock.Mock())
    return jax.distributed.initialize


def test_join_binds_only_to_the_address_given_and_detects_nothing(initialize):
    hosts.join("127.0.0.1:7000", 2, 1)
    initialize.assert_called_once_with(
        coordinator_address="127.0.0.1:7000",
        coordinator_bind_address="127.0.0.1:7000",
        num_processes=2,
        process_id=1,
        cluster_detection_method="deactivate",
    )


@pytest.mark.parametrize("cluster, method", [("slurm", "slurm"), ("tpu", "gcetpu")])
def test_only_the_named_cluster_is_asked(initialize, cluster, method):
    hosts.join_cluster(cluster)
    initialize.assert_called_once_with(cluster_detection_method=method)
    hosts.join_cluster(cluster, "127.0.0.1:7000")
    assert initialize.call_args.kwargs["coordinator_bind_address"] == "127.0.0.1:7000"


def test_a_cluster_that_is_not_there_is_named(initialize):
    initialize.side_effect = ValueError("coordinator_address should be defined.")
    with pytest.raises(KgjaxError, match="cluster=slurm works only inside such a job"):
        hosts.join_cluster("slurm")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("127.0.0.1", 2, 0), "HOST:PORT"),
        ((":7000", 2, 0), "HOST:PORT"),
        (("127.0.0.1:70000", 2, 0), "HOST:PORT"),
        (("127.0.0.1:7000", 2, 2), "process_index=2 does not fit"),
        (("slrum",), "Did you mean 'slurm'"),
    ],
)
def test_bad_settings_are_refused_before_any_socket_opens(initialize, arguments, message):
    with pytest.raises(KgjaxError, match=message):
        (hosts.join if len(arguments) == 3 else hosts.join_cluster)(*arguments)
    initialize.assert_not_called()


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def start_pair(calls_of):
    address = free_address()
    return [worker.start(calls_of(index), [address, 2, index]) for index in (0, 1)]


@pytest.fixture(scope="module")
def launches(tmp_path_factory):
    """A folder, and each process's output in a launch that loses process 1 and in the next."""
    folder = tmp_path_factory.mktemp("hosts")
    run = {"workdir": folder / "sharded", "changes": SHARDED}

    def first_calls(index):
        return [
            {"changes": {"learning_rate": 0.1 + index}},
            {"workdir": folder / "locked", "changes": {}},
            {"workdir": folder / "seeds", "changes": SEEDS, "stop_at_step": 2 if index else None},
            {"workdir": folder / "seeds", "changes": SEEDS},
            {"workdir": folder / ("seeds", "elsewhere")[index], "changes": SEEDS},
            {**run, "die_at_step": 5 if index else None},
        ]

    with staging.locked(folder / "locked"):
        survivor, victim = start_pair(first_calls)
        try:
            of_victim, errors = worker.wait(victim)
        finally:
            survivor.kill()  # As a scheduler would; by itself it waits for a missed heartbeat.
        first = worker.wait(survivor)[0], of_victim
    assert victim.returncode == -signal.SIGKILL, errors

    changed = {**run, "changes": SHARDED | {"epochs": 3}}
    pair = start_pair(lambda index: [changed, run, run])
    try:
        second = [worker.wait(process) for process in pair]
    finally:
        pair[1].kill()
    assert [process.returncode for process in pair] == [0, 0], second
    return folder, first, [lines for lines, _ in second]


def test_a_refusal_reaches_every_process(launches):
    _, first, second = launches
    for lines, later in zip(first, second, strict=True):
        assert "differ in learning_rate." in lines[0]
        assert "Another run is using" in lines[1]
        assert "a file system that they all share" in lines[6]
        assert "epochs was 4 and is now 3" in later[0]


def test_sigterm_in_one_process_stops_all_at_a_checkpoint(launches):
    for lines in launches[1]:
        assert lines[3].startswith("Stopped at step 2 ")
        assert lines[4] == "seeds [0, 1] from step 2"


def test_after_a_process_dies_the_same_calls_resume(launches):
    zero, one = (lines[1:] for lines in launches[2])
    assert zero == one
    resumed, trained, reopened = zero
    assert resumed in ("seeds [0] from step 4", "seeds [0] from step 5")
    assert trained.startswith("mrr") and trained == reopened


@pytest.mark.parametrize("name, changes", [("sharded", SHARDED), ("seeds", SEEDS)])
def test_two_processes_equal_one(launches, name, changes, tmp_path):
    expected = kgjax.train(graph(), settings(**changes), workdir=tmp_path)
    folder = launches[0] / name
    assert_close(model_scores(kgjax.load_model(folder)), model_scores(expected))
    assert_close(*(json.loads((x / workdir.METRICS).read_text()) for x in (folder, tmp_path)))


def test_the_train_command_reports_from_process_0_only(tmp_path):
    facts, folder = tmp_path / "facts.tsv", tmp_path / "run"
    # Enough triples for validation to calibrate the model too.
    facts.write_text("".join(f"e{h}\tr{r}\te{t}\n" for h, r, t in random_triples(41, 3, 2500)))
    flags = [f"--dataset={facts}", f"--workdir={folder}", f"--coordinator={free_address()}"]
    flags += ["--process_count=2", "--model=distmult", "--dim=8", "--epochs=2", "--format=json"]
    pair = [worker.start([], command=[*flags, f"--process_index={i}"]) for i in (0, 1)]
    try:
        (output, errors), (other_output, other_errors) = map(worker.wait, pair)
    finally:
        pair[1].kill()
    assert [process.returncode for process in pair] == [0, 0], errors + other_errors
    assert json.loads("".join(output)) == json.loads((folder / workdir.METRICS).read_text())
    assert str(folder) in errors and str(folder) not in other_errors and not other_output
    assert len((folder / workdir.HISTORY).read_text().splitlines()) == 2
    assert kgjax.load_model(folder).calibration is not None
