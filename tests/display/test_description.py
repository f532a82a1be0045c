import copy
import json

import numpy as np
import pytest

from kgjax.data.dataset import Dataset, no_triples
from kgjax.display.description import describe, summary

ANN, BOB, CAT, DAN, EVE = range(5)
CHILD, KNOWS, PARENT = range(3)
FAMILY = Dataset(
    "family",
    ["ann", "bob", "cat", "dan", "eve"],
    ["child_of", "knows", "parent_of"],
    train=np.int32([[ANN, PARENT, BOB], [ANN, PARENT, CAT], [BOB, CHILD, ANN], [DAN, KNOWS, DAN]]),
    valid=np.int32([[ANN, KNOWS, EVE]]),
    test=np.int32([[CAT, CHILD, ANN]]),
    entity_names=["Ann", "", "", "", ""],
    entity_descriptions=["", "", "", "A friend of Ann's.", ""],
    relation_names=[""] * 3,
    sources=("family.tsv: text separated by tabs.",),
    notes=("1 repeated triple counts once.",),
)


def test_every_figure_as_json():
    assert json.loads(json.dumps(describe(FAMILY).to_dict())) == {
        "name": "family",
        "entities": 5,
        "relations": 3,
        "triples": 6,
        "splits": {"train": 4, "valid": 1, "test": 1},
        "sources": list(FAMILY.sources),
        "notes": list(FAMILY.notes),
        "first_triples": [
            ["ann", "parent_of", "bob"],
            ["ann", "parent_of", "cat"],
            ["bob", "child_of", "ann"],
            ["dan", "knows", "dan"],
        ],
        "overlapping_relations": [
            {"first": "child_of", "second": "parent_of", "kind": "inverse", "share": 1.0}
        ],
        "held_out_given_away": 1,
        "degrees": {"min": 0, "median": 2, "mean": 1.6, "max": 3},
        "top_entities": {"ann": 3, "bob": 2, "dan": 2, "cat": 1, "eve": 0},
        "top_relations": {"parent_of": 2, "child_of": 1, "knows": 1},
        "self_loops": 1,
        "entities_absent_from_training": 1,
        "relations_absent_from_training": 0,
        "text": {"name": 1, "description": 1},
        "neighbours": {"topological": 3, "semantic": 2, "none": 1},
        "types": {},
        "attributes": {},
        "false_triples": 0,
    }


def test_both_forms_give_counts_sources_notes_and_the_leak():
    for lines in summary(FAMILY), describe(FAMILY).lines():
        assert lines[:3] == [
            "family: 5 entities, 3 relations, 6 triples (4 train, 1 valid, 1 test)",
            "family.tsv: text separated by tabs.",
            "Note: 1 repeated triple counts once.",
        ]
        assert any(
            line.replace("|", "").split()[-3:] == ["ann", "parent_of", "bob"] for line in lines
        )
        assert lines[-1].startswith("Warning: 1 of 2 held-out triples (50.0%)")
    assert "  inverse    100%  child_of | parent_of" in lines


def test_the_short_form_has_one_line_for_files_read_alike():
    sources = (
        "/kg/train.tsv: tabs; 1,200 rows; columns 1, 2, 3.",
        "/kg/test.tsv: tabs; 1 row; columns 1, 2, 3.",
    )
    lines = summary(copy.replace(FAMILY, sources=sources))
    assert lines[1] == "train.tsv, test.tsv: tabs; columns 1, 2, 3."


@pytest.mark.parametrize("train", [FAMILY.train, FAMILY.train[:1], FAMILY.train[3:]])
def test_no_warning_when_nothing_is_held_out(train):
    data = copy.replace(FAMILY, train=train, valid=no_triples(), test=no_triples())
    assert "Warning" not in "".join(summary(data) + describe(data).lines())


def test_control_characters_in_labels_are_escaped():
    data = copy.replace(FAMILY, entities=["a\x1b[2J\nn", *FAMILY.entities[1:]])
    assert all(line.isprintable() for line in summary(data) + describe(data).lines())
