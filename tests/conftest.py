"""Settings for every test. They are environment variables, so that subprocesses inherit them."""

import atexit
import gc
import os
import shutil
import tempfile
from pathlib import Path

# The first process makes the folder; parallel workers find it. Set the variable to keep one.
if "KGJAX_TEST_CACHE" not in os.environ:
    os.environ["KGJAX_TEST_CACHE"] = tempfile.mkdtemp(prefix="kgjax-tests-")
    atexit.register(shutil.rmtree, os.environ["KGJAX_TEST_CACHE"], ignore_errors=True)

os.environ.update(
    KGJAX_CACHE=os.environ["KGJAX_TEST_CACHE"],
    JAX_COMPILATION_CACHE_DIR=os.path.join(os.environ["KGJAX_TEST_CACHE"], "compiled"),
    JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
    JAX_NUM_CPU_DEVICES="4",
    JAX_NUMPY_RANK_PROMOTION="raise",
)
# A host with a GPU runs the same tests as one without, unless JAX_PLATFORMS=cuda,cpu asks for it.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
# The tests' processes then share the GPU, so none may take most of its memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# The tests' arrays are tiny, so compiling well would cost far more than it saves. Many tests
# compare bits, which a GPU repeats only if it is told to add in a fixed order.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_parallel_codegen_split_count=1 --xla_gpu_deterministic_ops=true",
)

# setup.cfg makes warnings errors in the tests' own process. This does so in those that they start.
_ROOT = Path(__file__).parent.parent
_MODULES = [
    ".".join(path.relative_to(_ROOT).with_suffix("").parts).removesuffix(".__init__")
    for package in ("kgjax", "experiments")
    for path in (_ROOT / package).rglob("*.py")
]
os.environ["PYTHONWARNINGS"] = ",".join(f"error:::{name}" for name in ("__main__", *_MODULES))

# Tracing makes millions of objects, and looking among them for cycles is slow.
gc.set_threshold(100_000)
