import errno
import os
import signal
import subprocess
import sys

import pytest

from experiments import train
from experiments.cli.command import exit_status
from kgjax.errors import KgjaxError


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--residual", "false"], "--residual=true or =false"),
        (["--dataset=my", "data.csv"], "Unexpected argument 'data.csv'"),
        (["--epoch=3"], "Did you mean --epochs?"),
        (["--workdir", "--dim=8"], "--workdir needs a value"),
        (["--split_seed=-1"], "non-negative"),
    ],
)
def test_a_bad_command_line_gets_one_line(words, message, capsys):
    assert train.main(words) == 1
    out, err = capsys.readouterr()
    assert not out
    assert message in err and err.count("\n") == 1


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KgjaxError("No \x1b[2J."), 1, "Error: No \\x1b[2J.\n"),
        (OSError(errno.ENOSPC, "No space", "a.csv"), 1, "Error: a.csv: No space.\n"),
        (KeyboardInterrupt(), 130, "Stopped.\n"),
    ],
)
def test_errors_become_messages(error, status, message, capsys):
    def fail():
        raise error

    assert exit_status(fail) == status
    assert capsys.readouterr().err == message


def test_sigterm_unwinds():
    before = signal.getsignal(signal.SIGTERM)
    assert exit_status(lambda: signal.raise_signal(signal.SIGTERM)) == 143
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_closed_pipe_ends_quietly(pytestconfig):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "experiments.train", "--help"],
        stdout=writer,
        stderr=subprocess.PIPE,
        cwd=pytestconfig.rootpath,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
