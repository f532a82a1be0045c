import copy
import shutil
import signal

import jax
import numpy as np
import pytest

import kgjax
from kgjax import events
from kgjax.errors import KgjaxError
from kgjax.training import interrupts
from kgjax.training.warm_start import WarmStart
from tests import planted
from tests.fixtures.make import folder_of
from tests.support import LATENT_RGCN, NKGE_CONVE, assert_close, graph, set_up, settings

STILL = {"learning_rate": 1e-9}
FIRST = (graph().train[:, 1] == 0).sum()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    kgjax.train(graph(), settings(), workdir=folder)
    return folder


@pytest.fixture
def source(original, tmp_path):
    return shutil.copytree(original, tmp_path / "source")


def tables(model):
    return model.params.entity.vector, model.params.relation.vector


def test_embeddings_are_matched_by_label(source):
    """Every id moves down by one, and the last entity and relation are new."""
    data = graph()
    labels = {"entities": [*data.entities[1:], "new"], "relations": ["r1", "r2", "s"]}
    shifted = copy.replace(data, valid=data.valid[:0], test=data.test[:0], **labels)
    seen = []
    config = settings(init_from=str(source), seeds=(1,), **STILL)
    model = kgjax.train(shifted, config, progress=seen.append)
    entities, relations = tables(model)
    old_entities, old_relations = tables(kgjax.load_model(source))
    assert_close(entities[:22], old_entities[1:])
    assert_close(relations[[0, 1, 3, 4]], old_relations[[1, 2, 4, 5]])
    assert np.abs(entities[22] - old_entities).max(1).min() > 0.01
    assert "22 of 23 entities and 2 of 3 relations" in str(seen)


@pytest.mark.parametrize(
    "changes, fields, message",
    [
        ({"dim": 16}, {}, "has dim=8, and this one dim=16"),
        ({}, {"entities": [f"x{i:02}" for i in range(23)]}, "shares no entity"),
        ({}, {"train": graph().train[2:], "test": graph().train[:2]}, "trained on 2 of"),
        ({}, {"test": graph().train, "relations": ["r0", "s", "t"]}, f"trained on {FIRST} of"),
    ],
)
def test_a_refused_source_overwrites_nothing(original, source, changes, fields, message):
    data, config = (
        copy.replace(graph(), **fields),
        settings(init_from=str(original), **changes),
    )
    with pytest.raises(KgjaxError, match=message):
        kgjax.train(data, config, workdir=source, overwrite=True)
    assert kgjax.load_model(source).config == settings()


def test_a_run_never_replaces_its_own_source(source):
    with pytest.raises(KgjaxError, match="is an input"):
        kgjax.train(graph(), settings(init_from=str(source)), workdir=source, overwrite=True)
    assert kgjax.load_model(source).config == settings()


def test_a_run_resumes_without_its_source(source, tmp_path):
    def interrupt(event):
        if isinstance(event, events.Stepped):
            signal.raise_signal(signal.SIGTERM)

    expected, config = tables(kgjax.load_model(source)), settings(init_from=str(source), **STILL)
    with pytest.raises(interrupts.Interrupted):
        kgjax.train(graph(), config, workdir=tmp_path / "run", progress=interrupt)
    shutil.rmtree(source)
    assert_close(tables(kgjax.train(graph(), config, workdir=tmp_path / "run")), expected)


@pytest.mark.parametrize(
    ("target", "stage"),
    [
        ({"encoder": "rgcn"}, "embedding"),
        (LATENT_RGCN, "embedding"),
        ({"flow_layers": 1}, "mean"),
        ({}, "vector"),
    ],
)
def test_no_stage_of_the_source_is_applied_twice(target, stage):
    folder = folder_of(1) / "latent_rgcn"
    source = kgjax.load_model(folder)
    _, weights, vectors = source.embedding.members[0]
    stages = {"embedding": weights.entity.vector, **vectors.entity._asdict()}
    assert len({table.tobytes() for table in stages.values()}) == 3
    assert_close(
        started(source, source.data, dim=source.config.dim, **target).entity.vector,
        stages[stage],
        0,
    )


def started(source, data, **changes):
    """What a warm start makes of weights that are all zero."""
    config = settings(**changes)
    shapes = jax.eval_shape(set_up(data, config).init).weights
    weights = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    WarmStart(source.embedding, data, config)(weights)
    return weights


@pytest.mark.parametrize(
    "name, changes", [("latent_rgcn", LATENT_RGCN), ("nkge_conve", NKGE_CONVE)]
)
def test_the_same_model_is_restored_whole(name, changes):
    source = kgjax.load_model(folder_of(1) / name)
    assert_close(started(source, source.data, **changes), source.params, 0)


def test_only_the_parts_that_match_are_restored():
    source = kgjax.load_model(folder_of(1) / "nkge_conve")
    weights = started(source, source.data, encoder="rgcn", decoder="conve")
    assert_close(weights.network["decoder"], source.params.network["decoder"], 0)
    assert_close(weights.entity.bias, source.params.entity.bias, 0)
    assert not any(x.any() for x in jax.tree.leaves(weights.network["encoder"]))


def test_an_encoders_weights_for_each_relation_follow_its_label():
    source = planted.build(planted.data(), encoder="rgcn")
    data = copy.replace(
        graph(), relations=["r2", "new", "r0"], valid=graph().valid[:0], test=graph().test[:0]
    )
    new = started(source, data, encoder="rgcn").network["encoder"]["diagonals_0"]
    old = source.params.network["encoder"]["diagonals_0"]
    # The relations, their inverses, and the self-edges.
    assert_close(new[[0, 2, 3, 5, 6]], old[[2, 0, 5, 3, 6]], 0)
    assert not new[[1, 4]].any()
