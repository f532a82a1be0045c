import subprocess
import sys

from experiments.cli.command import HELP_FOLDER
from experiments.main import main


def test_help_imports_nothing_heavy_and_describe_no_jax(pytestconfig):
    script = (
        "import sys; from experiments.main import COMMANDS, main\n"
        "light = list(COMMANDS)\n"
        "assert [main([name, '--help']) for name in light] == [0] * len(light)\n"
        "assert not {'jax', 'matplotlib', 'pyarrow', 'scipy'} & set(sys.modules)\n"
        "assert main(['describe']) == 0 and 'jax' not in sys.modules"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=pytestconfig.rootpath
    )
    assert done.returncode == 0, done.stderr
    assert "--import" in done.stdout


def test_no_dependency_warns_on_import(pytestconfig):
    script = (
        "import importlib, pkgutil, experiments.cli, kgjax\n"
        "for package in (kgjax, experiments.cli):\n"
        "    for module in pkgutil.walk_packages(package.__path__, package.__name__ + '.'):\n"
        "        importlib.import_module(module.name)"
    )
    command = [sys.executable, "-W", "default", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert (done.returncode, done.stderr) == (0, "")


def test_commands_are_listed_and_guessed(capsys):
    assert main([]) == 0
    assert "ablate" in capsys.readouterr().out
    assert main(["trian"]) == 1
    assert "Did you mean 'train'?" in capsys.readouterr().err


def test_the_flag_reference_and_the_saved_help_are_current(pytestconfig, tmp_path):
    """In another process, since this one has the settings of the tests' own parts."""
    command = [sys.executable, "-m", "experiments.flag_reference", tmp_path / "flags.md", tmp_path]
    subprocess.run(command, check=True, cwd=pytestconfig.rootpath)
    committed = [pytestconfig.rootpath / "docs/flags.md", *HELP_FOLDER.iterdir()]
    expected = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert {path.name: path.read_bytes() for path in committed} == expected, "Run `make docs`."
