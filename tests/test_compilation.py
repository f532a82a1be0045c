import os
import subprocess
import sys

from tests.worker import ROOT

SCRIPT = """
import os, sys, jax
from kgjax.compilation import use_cache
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
