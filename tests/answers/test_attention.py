import jax
import numpy as np
import pytest
from scipy.special import softmax

import kgjax
from kgjax.errors import KgjaxError
from tests import planted


def test_the_first_hop_is_the_attention_of_the_inverse_relation():
    model = planted.nkge()
    rows = model.explain(tail="e009", relation="r1")
    (_, weights, _), memory = model.embedding.members[0], model.embedding.memory
    query = weights.relation.vector[4] @ weights.network["encoder"]["attention"]
    attention = softmax(weights.memory.vector[memory.ids[9]] @ query / 8**0.5)
    order = np.argsort(-attention)
    assert [row["hop"] for row in rows] == [1, 1, 1, 2, 2, 2]
    assert [row["attention"] for row in rows[:3]] == pytest.approx(attention[order], abs=1e-5)
    assert [row["neighbour"] for row in rows[:3]] == [f"e{i:03}" for i in memory.ids[9][order]]
    kinds = {1: "topological", 2: "semantic", 3: "both"}
    assert [row["kind"] for row in rows[:3]] == [kinds[x] for x in memory.kinds[9][order]]
    assert 0.3 < rows[0]["gate"] < 0.7


def test_a_tied_memory_attends_to_the_entities_own_vectors(tmp_path):
    planted.build(planted.data(), encoder="memory", tie_memory=True).save(tmp_path)
    model = kgjax.load_model(tmp_path)
    (_, weights, vectors), memory = model.embedding.members[0], model.embedding.memory
    query = vectors.relation.vector[1] @ weights.network["encoder"]["attention"]
    attention = softmax(vectors.entity.vector[memory.ids[9]] @ query / 8**0.5)
    found = [row["attention"] for row in model.explain(head="e009", relation="r1")]
    assert found == pytest.approx(sorted(attention, reverse=True), abs=1e-5)


def test_a_bag_of_words_is_spelled_out():
    model = planted.build(planted.data(), encoder="cbow", memory="words")
    rows = model.explain(head="e009", relation="r0")
    found = [(row["neighbour"], row["kind"], row["attention"]) for row in rows]
    assert found == [("near", "word", 1), ("e010", "word", 1)]


def test_other_models_have_nothing_to_explain():
    with pytest.raises(KgjaxError, match="nkge_transe"):
        planted.points().explain(head="e009", relation="r0")


def test_the_callers_precision_changes_nothing():
    model = planted.nkge()
    expected = list(model.explain(tail="e009", relation="r1"))
    with jax.default_matmul_precision("bfloat16"):
        assert list(model.explain(tail="e009", relation="r1")) == expected
