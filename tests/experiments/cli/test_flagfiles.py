import pytest

from experiments import ablate, train
from experiments.cli import excuses, flagfiles, setting_flags
from kgjax.config import Config, refuse_unread
from kgjax.errors import KgjaxError
from kgjax.runs import flagfile
from kgjax.runs.grid import make_arms
from tests.support import graph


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
    options = parse(tmp_path, "\n".join(flagfile.line(*item) for item in values.items()))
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
def test_every_line_of_a_shipped_file_has_an_effect(name):
    is_ablation = "\n--vary" in flagfiles.shipped()[name].read_text("utf-8")
    options = (ablate if is_ablation else train).main.parse([f"--flagfile={name}"])
    settings = setting_flags.given(options)
    assert "model" in settings
    if is_ablation:
        refuse_unread([x.config for x in make_arms(settings, setting_flags.varied(options.vary))])
    else:
        refuse_unread([Config(**settings)])


def check(*words):
    options = train.main.parse(words)
    config = Config(**setting_flags.given(options))
    refuse_unread([config.excusing(excuses.excused(train.main, options))])


@pytest.mark.parametrize("keeps_comments", [True, False])
def test_a_flagfile_that_kgjax_wrote_may_hold_anything(tmp_path, keeps_comments):
    path, config = tmp_path / "config.flags", Config(margin=3, rgcn_layers=1)
    lines = flagfile.text(config, graph(), "Two\nlines.").splitlines()
    if keeps_comments:
        lines.remove("--dim=256")
    else:
        lines = [x for x in lines if not x.startswith(("#", "--sampler", "--comp"))]
    path.write_text("\n".join(lines))
    check(f"--flagfile={path}")
    with pytest.raises(KgjaxError, match=r"margin=4\.0 would have no effect"):
        check(f"--flagfile={path}", "--margin=4")
    (tmp_path / "mine.flags").write_text("--flagfile=config.flags\n--hops=2")
    with pytest.raises(KgjaxError, match="hops=2 would have no effect"):
        check(f"--flagfile={tmp_path / 'mine.flags'}")


def test_switching_a_part_off_excuses_only_what_its_flagfile_would_read(tmp_path):
    path = tmp_path / "mine.flags"
    path.write_text("--model=rgcn\n--rgcn_layers=1\n--noresidual\n--network_learning_rate=0.1")
    check(f"--flagfile={path}", "--encoder=lookup")
    check("--flagfile=fb15k-237/gcn_vae", "--encoder=lookup")
    with pytest.raises(KgjaxError, match="rgcn_layers=3 would have no effect"):
        check(f"--flagfile={path}", "--encoder=lookup", "--rgcn_layers=3")
    path.write_text("--model=distmult\n--network_learning_rate=0.1")
    with pytest.raises(KgjaxError, match="no weights besides"):
        check(f"--flagfile={path}")
