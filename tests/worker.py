"""Training in a process of its own, which tests can kill or join to another.

python -m tests.worker '{"calls": [{"workdir": ..., "changes": {...}}], "join": [...]}'
"""

import functools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import safetensors.numpy

import kgjax
from kgjax import events, hosts
from kgjax.core import storage
from kgjax.runs import staging
from kgjax.training import interrupts, loop
from tests.support import graph, settings

ROOT = Path(__file__).parents[1]


def start(calls, join=None, command=None):
    """Starts `main`. Joined processes have two devices each, and no way off this machine."""
    environment = {name: x for name, x in os.environ.items() if "proxy" not in name.lower()}
    if join or command:
        environment |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    job = json.dumps({"calls": calls, "join": join, "command": command}, default=str)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, "-m", "tests.worker", job], cwd=ROOT, env=environment, **pipes
    )


def wait(process):
    """The lines of standard output, and standard error."""
    try:
        output, errors = process.communicate(timeout=240)
    finally:
        process.kill()
    return output.splitlines(), errors


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_while_writing(name, skip):
    """Leaves half a file behind, as a kill in the middle of a write would."""
    save, writes = safetensors.numpy.save_file, []

    def save_or_die(arrays, path, metadata):
        save(arrays, path, metadata)
        writes.append(path.name)
        if writes.count(name) > skip:
            os.truncate(path, path.stat().st_size // 2)
            die()

    safetensors.numpy.save_file = save_or_die


def train(workdir=None, changes=None, stop_at_step=None, die_at_step=None, die_writing=None):
    if die_writing:
        die_while_writing(*die_writing)

    def progress(event):
        if isinstance(event, events.Started):
            print(f"seeds {list(event.seeds)} from step {event.step}", flush=True)
        if isinstance(event, events.Stepped) and event.step == die_at_step:
            die()
        if isinstance(event, events.Stepped) and event.step == stop_at_step:
            signal.raise_signal(signal.SIGTERM)

    try:
        model = kgjax.train(graph(), settings(**changes), workdir=workdir, progress=progress)
        print("mrr", kgjax.evaluate(model)["filtered"]["mrr"], flush=True)
    except (kgjax.KgjaxError, interrupts.Interrupted) as error:
        print(error, flush=True)


def keep_collectives_on_loopback():
    """JAX has no setting for where its CPU collectives listen: by default, the host's own name."""
    from jax._src.lib import _jax

    _jax.make_gloo_tcp_collectives = functools.partial(
        _jax.make_gloo_tcp_collectives, hostname="127.0.0.1"
    )


def main(calls, join, command):
    keep_collectives_on_loopback()
    # Those collectives also print as they connect. Only Python's output stays on standard output.
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if command:
        from experiments import train as train_command

        sys.argv[1:] = command
        sys.exit(train_command.main())
    # One step a dispatch, and a checkpoint after each.
    loop.DISPATCH_SECONDS, loop.CHECKPOINT_SECONDS = 1e-9, 0
    if join:
        hosts.join(*join)
        if not hosts.is_first():
            storage.replacing = staging.filelock = None
    for call in calls:
        train(**call)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
