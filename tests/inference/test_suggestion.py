import itertools
from xml.etree import ElementTree

import pytest
from matplotlib.image import imread

from kgjax.errors import KgjaxError
from kgjax.inference import figures, picture
from tests import planted
from tests.planted import triple


@pytest.mark.parametrize("make", [planted.variational, planted.points])
def test_suggestions_are_new_links_by_relations_that_their_entity_has(make):
    model, facts = make(), planted.facts()
    rows = model.suggest("name 10", hops=2, top=5)
    assert rows == model.suggest("e010", hops=2, top=5)
    assert len(set(map(triple, rows))) == len(rows)
    assert [row["around"] for row in rows if row["hop"] == 1] == ["e010"] * 5
    assert all(triple(link) in facts for link in rows.known)
    neighbours = {link[end] for link in rows.known for end in ("head", "tail")} - {"e010"}
    assert {row["around"] for row in rows if row["hop"] == 2} == neighbours
    rate = 0.5 if model.calibration.verified else 0.01
    assert f"{rate:.0%} are true" in rows.notes[0]
    again = model.score_triples(map(triple, rows), base_rate=rate)
    for row, scored in zip(rows, again, strict=True):
        end = 0 if row["head"] == row["around"] else 2
        assert triple(row) not in facts and row["head"] != row["tail"]
        assert any(x[end] == row["around"] and x[1] == row["relation"] for x in facts)
        assert row["probability"] == pytest.approx(scored["probability"], 1e-4)


def test_the_whole_graphs_best_facts_are_new_and_in_order():
    rows = planted.points().suggest(top=20)
    assert len(set(map(triple, rows)) - set(planted.facts())) == 20
    chances = [row["probability"] for row in rows]
    assert chances == sorted(chances, reverse=True) and chances[-1] > 0.8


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
        figure = picture.figure(awkward.centre, awkward.known, awkward, awkward.notes[0])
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
