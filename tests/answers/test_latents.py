import copy

import numpy as np
import pytest
from pyarrow import parquet

from kgjax.answers import latents
from kgjax.errors import KgjaxError
from tests import planted


def test_samples_vary_as_the_posterior_says_and_only_where_asked():
    model = planted.variational()
    own = model.embedding.members[0].vectors.entity.vector
    samples = latents.sampled_models(model, 200, 0, np.arange(5))
    drawn = np.stack([x.embedding.members[0].vectors.entity.vector for x in samples])
    assert (drawn[:, 5:] == own[5:]).all()
    spreads = [row["spread"] for row in model.posterior()[:5]]
    np.testing.assert_allclose(np.sqrt(drawn[:, :5].var(0).mean(1)), spreads, rtol=0.2)
    np.testing.assert_allclose(drawn[:, :5].mean(0), own[:5], atol=0.03)


def test_posterior_intervals_repeat_and_widen_with_the_spread():
    model = planted.variational()
    member = copy.deepcopy(model.embedding.members[0])
    member.weights.entity.spread[10] += 3
    query = {"head": "e010", "relation": "r1", "interval": "posterior"}
    rows = model.predict(**query)
    vague = model.with_embedding(model.embedding.with_members([member])).predict(**query)
    assert rows == model.predict(**query)
    for row, wide in zip(rows, vague, strict=True):
        assert wide["score_low"] < row["score_low"] < row["score"]
        assert row["score"] < row["score_high"] < wide["score_high"]


def test_posterior_rows_name_every_entity_and_relation():
    model = planted.variational()
    assert [row["label"] for row in model.posterior("relation")] == model.relations
    assert {row["component"] for row in model.posterior()} == {0, 1}
    with pytest.raises(KgjaxError, match="no posterior"):
        planted.points().posterior()


def test_exported_vectors_give_the_models_scores(tmp_path):
    model = planted.variational()
    model.export(tmp_path / "v.npz")
    model.export(tmp_path / "v.parquet")
    arrays, table = np.load(tmp_path / "v.npz"), parquet.read_table(tmp_path / "v.parquet")
    entities = arrays["entity_vector"]
    scores = entities * arrays["inverse_relation_vector"][1] @ entities.T
    np.testing.assert_allclose(scores, model.score_heads("r1", model.entities), atol=1e-4)
    assert arrays["entity_name"].tolist() == model.data.entity_names
    for kind in ("entity", "relation", "inverse_relation"):
        rows = [row for row in table.to_pylist() if row["kind"] == kind]
        for name in ("label", "vector", "variance", "spread", "component"):
            assert [row[name] for row in rows] == arrays[f"{kind}_{name}"].tolist()


def test_export_of_points_has_no_variance_and_other_formats_are_refused(tmp_path):
    planted.points().export(tmp_path / "v.parquet")
    columns = parquet.read_table(tmp_path / "v.parquet").column_names
    assert columns == ["kind", "label", "name", "vector"]
    with pytest.raises(KgjaxError, match=r"\.parquet or \.npz"):
        planted.points().export(tmp_path / "v.csv")


@pytest.mark.parametrize("edit", [lambda x: x.append_column("mine", x["label"]), lambda x: x[:3]])
def test_an_export_that_a_user_has_reshaped_is_theirs(edit, tmp_path):
    path = tmp_path / "v.parquet"
    for _ in range(2):
        planted.points().export(path, overwrite=True)
    parquet.write_table(edit(parquet.read_table(path)), path)
    with pytest.raises(KgjaxError, match="other work"):
        planted.points().export(path, overwrite=True)
