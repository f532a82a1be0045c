import os
import subprocess
import sys
from pathlib import Path

import pytest

from kgjax.paths import kernels


def test_kernels_need_no_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    code = "from kgjax.paths.adjacency import spread; print(spread.stats.cache_path)"
    environment = os.environ | {"KGJAX_CACHE": str(tmp_path / "file")}
    root = Path(__file__).parents[2]
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=root)
        == b"None\n"
    )


def double(x):
    return 2 * x


@pytest.mark.parametrize("suffix", ["nbi", "nbc"], ids=["index", "code"])
@pytest.mark.parametrize("damage", ["emptied", "cut", "changed"])
def test_a_damaged_entry_is_compiled_once_more_and_stored_again(
    suffix, damage, tmp_path, monkeypatch
):
    def is_found():
        compiled = kernels.kernel(double)
        assert compiled(2) == 4
        return bool(compiled.stats.cache_hits)

    monkeypatch.setattr(kernels, "_CACHE", tmp_path)
    assert not is_found()
    (entry,) = tmp_path.rglob(f"*.{suffix}")
    raw = entry.read_bytes()
    half = len(raw) // 2
    changed = raw[:half] + bytes(20) + raw[half + 20 :]
    entry.write_bytes({"emptied": b"", "cut": raw[:half], "changed": changed}[damage])
    assert [is_found(), is_found()] == [False, True]
