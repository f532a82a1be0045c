import os
import subprocess
import sys

from tests.worker import ROOT

SCRIPT = """
import os, sys, jax
from kgjax.core.compilation import use_cache
for os.environ["KGJAX_CACHE"] in sys.argv[1:]:
    use_cache()
    print(jax.config.jax_compilation_cache_dir)
"""


def test_the_cache_skips_an_unusable_folder_and_keeps_one_that_was_chosen(tmp_path):
    (tmp_path / "file").touch()
    environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    command = [sys.executable, "-c", SCRIPT, *(tmp_path / x for x in ("file", "first", "second"))]
    chosen = subprocess.check_output(command, cwd=ROOT, env=environment, text=True).splitlines()
    assert chosen == ["None", *[str(tmp_path / "first" / "compiled")] * 2]


HEALING = """
import jax, numpy
from kgjax.core.compilation import programs_folder, use_cache
use_cache()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
seen = []
jax.monitoring.register_event_listener(lambda event, **_: seen.append(event))
def is_found():
    seen.clear()
    jax.clear_caches()
    assert float(jax.jit(lambda x: x + 1)(numpy.float32(1))) == 2
    return any(event.endswith("cache_hits") for event in seen)
is_found()
(entry,) = programs_folder().glob("*-cache")
raw = entry.read_bytes()
for damaged in (b"", raw[:100], raw[:-9] + bytes([raw[-9] ^ 1]) + raw[-8:]):
    entry.write_bytes(damaged)
    print(*(is_found() for _ in range(2)))
"""


def test_a_damaged_entry_is_compiled_once_more_and_stored_again(tmp_path):
    environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    environment["KGJAX_CACHE"] = str(tmp_path)
    command = [sys.executable, "-W", "error::UserWarning", "-c", HEALING]
    printed = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    assert printed.splitlines() == ["False True"] * 3
