import subprocess
import sys
from pathlib import Path


def test_only_results_reach_a_reserved_standard_output():
    code = (
        "import os; from experiments.cli import output; output.reserve_stdout();"
        "os.write(1, b'connected'); output.results('json', [])"
    )
    root = Path(__file__).parents[3]
    done = subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "connected")
