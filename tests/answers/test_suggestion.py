import itertools
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from kgjax.answers import search
from kgjax.answers.best import Selection
from kgjax.display import figures, picture, report
from kgjax.errors import KgjaxError
from kgjax.graph.queries import Queries
from tests import planted, support
from tests.planted import triple


@pytest.mark.parametrize("make", [planted.variational, planted.points])
def test_suggestions_are_new_links_by_relations_that_their_entity_has(make):
    model, known = make(), planted.facts()
    rows = model.suggest("name 10", hops=2, top=5)
    assert rows == model.suggest("e010", hops=2, top=5)
    assert len(set(map(triple, rows))) == len(rows)
    assert [row["around"] for row in rows if row["hop"] == 1] == ["e010"] * 5
    assert all(triple(link) in known for link in rows.known)
    neighbours = {link[end] for link in rows.known for end in ("head", "tail")} - {"e010"}
    assert {row["around"] for row in rows if row["hop"] == 2} == neighbours
    for row in rows:
        (scored,) = model.predict(head=row["head"], tail=row["tail"], candidates=[row["relation"]])
        end = 0 if row["head"] == row["around"] else 2
        assert triple(row) not in known and row["head"] != row["tail"]
        assert any(x[end] == row["around"] and x[1] == row["relation"] for x in known)
        assert row["probability"] == pytest.approx(scored["probability"], 1e-4)


def test_the_whole_graphs_best_facts_are_new_and_in_one_order_whatever_is_assumed():
    model = planted.points()
    rows = model.suggest(top=20)
    assert len(set(map(triple, rows)) - set(planted.facts())) == 20
    for assumed in ({}, {"missing": 0.6}, {"base_rate": 0.3}):
        other = model.suggest(top=20, **assumed)
        probabilities = [row["probability"] for row in other]
        assert list(map(triple, other)) == list(map(triple, rows))
        assert probabilities == sorted(probabilities, reverse=True)
        assert ("probability_high" in other.columns) == (not assumed)


@pytest.mark.parametrize("entity", [None, "e010"])
def test_without_a_share_missing_the_probability_is_a_range_from_a_tenth(entity):
    model = planted.calibrated(planted.bare(), train=planted.data().train[::2])
    rows, tenth = model.suggest(entity), model.suggest(entity, missing=0.1)
    assert [row["probability"] for row in rows] == [row["probability"] for row in tenth]
    assert all(row["probability"] + 0.1 < row["probability_high"] <= 1 for row in rows)
    assert "Neither end" in rows.notes[0] and "--missing" in rows.notes[1]


@pytest.fixture(scope="module")
def single():
    """Relation r0 gives each head one tail, the model's best; r1 and r2 give many."""
    bare = planted.bare()
    heads = np.arange(planted.ENTITIES)
    scores = bare.score_tails(bare.entities, "r0") - 1e3 * np.eye(len(heads))
    own = np.stack([heads, 0 * heads, scores.argmax(1)], 1).astype(np.int32)
    splits = {
        name: np.r_[bare.data.split(name)[bare.data.split(name)[:, 1] > 0], part]
        for name, part in zip(("train", "valid", "test"), np.split(own, [30, 45]), strict=True)
    }
    return planted.calibrated(bare, **splits, valid_negatives=own[:0], test_negatives=own[:0])


def test_a_search_doubts_a_second_answer_whichever_split_holds_the_first(single):
    seconds = single.predict(relation="r0", top=1000)
    assert {row["head"] for row in seconds} == set(single.entities)
    assert seconds[0]["probability"] < 0.05
    assert single.predict(relation="r1")[0]["probability"] > 0.2


def test_held_out_facts_do_not_crowd_out_the_new_ones(monkeypatch):
    for name in ("_LONGEST_SHORTLIST", "_SHORTLISTED_PER_RESULT", "_LEAST_RESULTS"):
        monkeypatch.setattr(search, name, 2)
    assert len(planted.points().suggest(top=30)) == 30


def test_a_shortlist_is_not_filled_with_second_answers(single, monkeypatch):
    monkeypatch.setattr(search, "_LONGEST_SHORTLIST", 1)
    queries = Queries(*np.indices((planted.ENTITIES, planted.RELATIONS)).reshape(2, -1))
    assert set(search.propose(single, queries, Selection(1))[:, 1]) == {1, 2}


@pytest.mark.parametrize(
    "changes",
    [
        {"encoder": "rgcn", "seeds": (0, 1)},
        {"encoder": "memory", "hops": 2, "mixture_components": 2},
    ],
    ids=["rgcn_seeds", "latent_nkge"],
)
def test_everything_works_with_nothing_held_out(changes, tmp_path):
    data = support.dataset(planted.ENTITIES, planted.RELATIONS, planted.data().train)
    model = planted.calibrated(planted.build(data, **changes))
    interval = "seeds" if len(model.seeds) > 1 else "posterior"
    around = model.suggest("e010", hops=2)
    results = [
        model.predict(head="e010", relation="r1", interval=interval),
        model.predict(tail="e010", seen_only=True),
        model.predict(head="e010", tail="e011"),
        model.score_triples([("e010", "r1", "e011")]),
        model.suggest(),
        around,
    ]
    for rows in results:
        assert np.isfinite(rows[0]["score"]) and "probability" not in rows[0]
        assert "No probabilities" in rows.notes[0]
    if interval == "posterior":
        assert len(model.sample_entity()) == 10
        assert {row["hop"] for row in model.explain(head="e010", relation="r1")} == {1, 2}
    around.draw(tmp_path / "a.svg")
    assert ">r1  score " in (tmp_path / "a.svg").read_text(encoding="utf-8")
    model.export(tmp_path / "v.npz")
    assert np.load(tmp_path / "v.npz")["entity_label"].tolist() == model.entities
    assert "none is left to measure" in report.page(model)


def test_a_new_entity_comes_from_the_prior_and_changes_nothing(tmp_path):
    model = planted.variational()
    before = model.score_tails("e010", "r0")
    first, second = model.sample_entity(top=4), model.sample_entity(top=4, sample_seed=1)
    assert len(first) == 4 and first != second
    assert all(triple(row).count("(new entity)") == 1 for row in first)
    assert (model.score_tails("e010", "r0") == before).all()
    first.draw(tmp_path / "new.png")
    assert imread(tmp_path / "new.png").std() > 0.01
    with pytest.raises(KgjaxError, match="needs a variational model"):
        planted.points().sample_entity()


@pytest.fixture
def awkward():
    rows = planted.points().suggest("e000", hops=2, top=8)
    for link, name in zip([*rows, *rows.known], itertools.cycle(planted.AWKWARD)):
        link["head_name"] = link["tail_name"] = name
    return rows


def test_no_text_of_a_picture_overlaps_or_leaves_it(awkward):
    with figures.style():
        figure = picture.figure(awkward)
        (axes,) = figure.axes
        boxes = [x.get_window_extent() for x in (*axes.texts, axes.get_legend())]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    solid = [patch.get_linestyle() == "solid" for patch in axes.patches]
    assert (solid.count(True), solid.count(False)) == (len(awkward.known), len(awkward))


def test_labels_stay_text_in_svg(awkward, tmp_path):
    awkward.draw(tmp_path / "a.svg")
    elements = list(ElementTree.parse(tmp_path / "a.svg").iter())
    texts = {element.text for element in elements if element.tag.endswith("}text")}
    assert {r"$\frac{a$ & $b$", r"[red]x\x1b[31m", "東京都千代田区", "<b>likes</b> $x$"} <= texts
    assert not any(element.tag.endswith("script") for element in elements)
    with pytest.raises(KgjaxError, match=r"\.svg or \.png"):
        awkward.draw(tmp_path / "a.gif")
