"""Labels that are the same text, and labels that only look the same."""

import pytest

from kgjax.data.load import load_dataset
from tests.data.support import said


def test_spellings_that_unicode_counts_as_one():
    composed, decomposed = "Rh\u00f4ne", "Rho\u0302ne"
    rows = [(composed, "n\u00e9e", "a"), (decomposed, "ne\u0301e", "a"), ("e\u0301", "r", "a")]
    names = [(decomposed, "river"), ("\u00e9", "letter")]
    data = load_dataset(rows, entities=names, holdout=0)
    assert (data.entities, data.relations) == ([composed, "a", "e\u0301"], ["n\u00e9e", "r"])
    assert (data.entity_names, len(data.train)) == (["river", "", "letter"], 2)


@pytest.mark.parametrize("other", ["red\u00a0oak", "red  oak", "red oak\u200b", "red \u043eak"])
def test_look_alikes_are_kept_apart_with_a_note(other):
    data = load_dataset([("red oak", "r", other), ("Córdoba", "r", "Cordoba")], holdout=0)
    assert len(data.entities) == 4
    assert f"2 labels look like others and are kept apart, such as 'red oak' and {other!a}" in said(
        data
    )
