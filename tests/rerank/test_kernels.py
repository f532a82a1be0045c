import os
import subprocess
import sys
from pathlib import Path


def test_kernels_need_no_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    code = "from kgjax.rerank.graph import spread; print(spread.stats.cache_path)"
    environment = os.environ | {"KGJAX_CACHE": str(tmp_path / "file")}
    root = Path(__file__).parents[2]
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=root)
        == b"None\n"
    )
