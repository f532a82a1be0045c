import subprocess
import sys

from experiments import flag_reference
from experiments.main import main


def test_help_imports_nothing_heavy_and_describe_no_jax(pytestconfig):
    script = (
        "import sys; from experiments.main import COMMANDS, main\n"
        "light = sorted(COMMANDS.keys() - {'train', 'ablate'})\n"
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


def test_the_flag_reference_is_current(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "flags.md").read_text(encoding="utf-8")
    assert page == flag_reference.page(), "Run `make docs`."
