import sys

from experiments.cli import progress
from kgjax import events
from kgjax.config import Config


def play():
    with progress.Display() as show:
        show(events.Started(Config(epochs=50, batch_size=8), (0, 1), 1000, 1, 0, 100))
        for step in range(1, 101):
            show(events.Stepped(step, 100, (step + 1) // 2, 0.25, 1234.0, 61.0))
            for seed, mrr in enumerate((0.2, 0.4)):
                row = {"seed": seed, "epoch": step, "valid_mrr": mrr, "posterior_scale": 0.5}
                show(events.EpochEnded(row))


def test_plain_lines_are_throttled_and_show_the_latent(capsys):
    play()
    out, err = capsys.readouterr()
    assert not out
    assert err.splitlines()[1:] == [
        "epoch 50/50  loss 0.25  1,234 triples/s  valid MRR 0.300  0:01:01 left  "
        "posterior scale 0.50"
    ]


def test_a_terminal_gets_a_bar_and_its_cursor_back(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    play()
    err = capsys.readouterr().err
    assert "━" in err
    assert err.rindex("\x1b[?25h") > err.rindex("\x1b[?25l")
