"""Runs the docs' examples that follow `<!-- tested -->`, as written.

To be quick, `world` is a small corner of itself, `auto` trains briefly, and the ablation's model is
smaller.
"""

import contextlib
import csv
import re
import shlex
from unittest import mock

import numpy as np
import pytest

import kgjax
from experiments.main import main
from kgjax.presets import PRESETS
from tests.worker import ROOT

PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
}
MARK = "<!-- tested -->\n"

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


def examples(page):
    found = re.findall(MARK + r"```(sh|python)\n(.*?)```", PAGES[page], re.S)
    assert len(found) == PAGES[page].count(MARK) > 0
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One for all pages, as a reader has. Its facts.csv is about France and its neighbours."""
    world = kgjax.load_dataset("world")
    triples = np.concatenate([world.train, world.valid, world.test])
    near = [world.entities.index("France")]
    for _ in range(2):
        among = triples[np.isin(triples[:, ::2], near).any(1)]
        near = np.setdiff1d(among[:, ::2], [world.entities.index("Europe")])
    path = tmp_path_factory.mktemp("docs")
    with (path / "facts.csv").open("w", encoding="utf-8", newline="") as file:
        rows = ((world.entities[h], world.relations[r], world.entities[t]) for h, r, t in among)
        csv.writer(file).writerows([("head", "relation", "tail"), *rows])
    return path


@pytest.fixture
def follow(folder, monkeypatch):
    """Runs a page's examples in order, and returns the Python names that they define."""
    load = kgjax.load_dataset
    monkeypatch.chdir(folder)
    monkeypatch.setattr(
        kgjax, "load_dataset", lambda x, **how: load("facts.csv" if x == "world" else x, **how)
    )

    def run(page):
        names = {"__name__": "example"}
        for language, code in examples(page):
            if language == "python":
                exec(code, names)
                continue
            for line in code.replace("\\\n", "").splitlines():
                program, *words = shlex.split(line, comments=True)
                assert (program, main(words)) == ("kgjax", 0), line
        return names

    brief = mock.patch.dict(PRESETS["auto"], dim=16, epochs=4, rerank_folds=0)
    with brief, contextlib.ExitStack() as restored:
        for name in ("ENCODERS", "DECODERS", "OBJECTIVES", "SAMPLERS", "OPTIMIZERS"):
            restored.enter_context(mock.patch.dict(getattr(kgjax, name)))
        yield run


def test_the_readme_gives_ten_explained_suggestions_twice(follow, capsys):
    follow("README.md")
    table = re.search(r"^head +relation +tail +score.*", capsys.readouterr().out, re.S | re.M)[0]
    assert len(re.findall(r"^\S.*\n {6}\S", table, re.M)) == 20


def test_training(follow, capsys):
    follow("training.md")
    assert "world/gcn_gmvae_iaf" in capsys.readouterr().out


def test_predicting(follow, folder):
    assert len(follow("predicting.md")["rows"]) == 5
    assert "France" in (folder / "france.svg").read_text(encoding="utf-8")


def test_the_api(follow):
    names = follow("api.md")
    assert names["scores"].shape == (1, len(names["data"].entities))
    assert names["gradients"].relation.vector.any() and 0 < names["baseline"]["filtered"]["mrr"] < 1
    assert [name for name in kgjax.__all__ if f"`kgjax.{name}" not in PAGES["api.md"]] == []


def test_ablations(follow, monkeypatch):
    small = {"encoder": "lookup", "latent_relations": False, "mixture_components": 1}
    small |= {"flow_hidden": 8, "batch_size": 128}
    monkeypatch.setitem(PRESETS, "gcn_gmvae_iaf", PRESETS["gcn_gmvae_iaf"] | small)
    results = follow("ablations.md")["comparison"].results
    assert [len(result.per_seed("valid")) for result in results] == [5] * 4


def test_a_part_of_each_kind_trains_with_vmapped_seeds(follow):
    model = follow("extending.md")["model"]
    assert (model.config.decoder, model.config.neighbour_gain) == ("proje", 0.5)
    ranks = [kgjax.evaluate(model.member(x), split="train")["raw"]["mr"] for x in model.seeds]
    assert len(set(ranks)) == 3
    assert max(ranks) < len(model.entities) / 4  # Chance is a half.


def test_the_architecture_names_only_files_that_exist():
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", PAGES["architecture.md"])
    assert len(paths) > 20
    assert [x for x in paths if not ((ROOT / x).exists() or (ROOT / "kgjax" / x).exists())] == []


def test_the_pmap_example_trains(follow):
    names = follow("devices.md")
    losses = np.array(names["losses"])
    assert (names["state"].step == len(losses)).all()
    assert losses[-3:].mean() < losses[:3].mean()


def test_links_lead_to_files_and_headings():
    broken = []
    for page, text in PAGES.items():
        home = ROOT if (ROOT / page).exists() else ROOT / "docs"
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = home / (file or page)
            headings = re.findall(r"^#+ (.*)", PAGES.get(target.name, ""), re.M)
            anchors = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
            if not target.exists() or anchor not in ("", *anchors):
                broken.append(f"{page}: {file}#{anchor}")
    assert broken == []
