import pytest

from experiments import ablate, train
from experiments.cli import flagfiles, setting_flags
from kgjax.config import Config
from kgjax.errors import KgjaxError


def parse(tmp_path, text, *words):
    path = tmp_path / "run.flags"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return train.main.parse([*words, f"--flagfile={path}"])


@pytest.mark.parametrize(
    "text",
    [
        "--dim=8\n--residual=false\n--workdir=a b\n",
        "\ufeff--dim=8\r\n--noresidual\r\n--workdir=a b",
        "  # indented\n\t// comment\n\n  --dim=8  \n--residual=False\n--workdir=a b\n",
        "--dim 8\n--residual false\n--workdir a b\n",
        "--dim = 8 # small\n--noresidual  #off\n--workdir=a b # here\n",
        "-dim=8\n--residual=0\n--workdir='a b' # quoted\n",
        '--dim=4\n--dim=8\n--residual=false\n--workdir="a b"\n',
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, text):
    options = parse(tmp_path, text)
    assert setting_flags.given(options) == {"dim": 8, "residual": False}
    assert options.workdir == "a b"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dim=8", "'dim=8' is not a flag"),
        ("–dim=8", "is not a flag"),
        ("--learning_rate=nan", "finite"),
        ("--holdout=inf", "finite"),
        ("--dim=8.5", "whole number"),
        ("--dim=0", "at least 1"),
        ("--dim", "needs a value"),
        ("--seeds=0,0", "different numbers"),
        ("--residual=maybe", "true or false"),
        ("--noresidual=true", "takes no value"),
        ("--learning-rate=1", "Did you mean --learning_rate?"),
        ("--model=rotat", "Did you mean 'rotate'?"),
        ("--format=xml", "table, json, csv"),
        ("--workdir=a --dim=8", "one flag a line"),
        ("--workdir=a \\", "one flag a line"),
        ("--workdir=run #5", "quotes"),
        ('--workdir="a', "quotes"),
        ('--workdir="C:\\data"', "single quotes"),
        ("--flagfile=absent.flags", "no flagfile"),
        ("--flagfile=run.flags", "includes itself"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    with pytest.raises(KgjaxError) as error:
        parse(tmp_path, f"# comment\n{line}\n")
    assert str(error.value).startswith(f"{tmp_path / 'run.flags'}, line 2: ")
    assert message in str(error.value)


def test_other_encodings_are_refused(tmp_path):
    with pytest.raises(KgjaxError, match="save it as UTF-8"):
        parse(tmp_path, "--dim=8".encode("utf-16"))


def test_a_nested_file_is_found_beside_the_one_that_names_it(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "a.flags").write_text("--flagfile=b.flags\n--epochs=2\n")
    (tmp_path / "sub" / "b.flags").write_text("--epochs=1\n--dim=6\n")
    assert setting_flags.given(parse(tmp_path, "--flagfile=sub/a.flags")) == {"dim": 6, "epochs": 2}


def test_precedence_whatever_the_order(tmp_path):
    options = parse(tmp_path, "--model=transe\n--dim=6\n--epochs=2\n", "--epochs", "3")
    config = Config(**setting_flags.given(options))
    assert (config.decoder, config.dim, config.epochs) == ("transe", 6, 3)


@pytest.mark.parametrize("text", ["a # b", " x ", "'", '"q"', "C:\\d", "a\nb", "é\udc80", "a --b"])
def test_what_is_written_reads_back(tmp_path, text):
    config = Config(model="gcn_gmvae_iaf", seeds=(3, 1), l2=1e-7)
    values = {"workdir": text, "columns": ["a, b", "c", "d"], **config.to_dict()}
    options = parse(tmp_path, flagfiles.text(values, ["two\nlines"]))
    assert (options.workdir, options.columns) == (text, ["a, b", "c", "d"])
    assert Config(**setting_flags.given(options)) == config


def test_shipped_files_go_by_name_from_anywhere(tmp_path, monkeypatch, capsys):
    (tmp_path / "configs" / "toy").mkdir(parents=True)
    (tmp_path / "configs" / "toy" / "small.flags").write_text("--dim=6\n")
    monkeypatch.setattr(flagfiles, "SHIPPED", tmp_path / "configs")
    assert train.main.parse(["--flagfile=toy/small"]).dim == 6
    assert train.main(["--list_flagfiles"]) == 0
    assert capsys.readouterr().out == "toy/small\n"
    with pytest.raises(KgjaxError, match="Did you mean --flagfile=toy/small"):
        train.main.parse(["--flagfile=toy/smal"])


@pytest.mark.parametrize("name", flagfiles.shipped())
def test_every_shipped_file_gives_a_config(name):
    options = ablate.main.parse([f"--flagfile={name}", "--vary=dim=2,4"])
    assert options["model"].present
    assert Config(**setting_flags.given(options)).model == options.model
