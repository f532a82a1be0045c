import copy
import shutil
import signal
import types

import numpy as np
import pytest

import kgjax
from kgjax import api, events
from kgjax.errors import KgjaxError
from kgjax.training import interrupts
from tests.fixtures.make_format_1 import FOLDER
from tests.support import LATENT_RGCN, assert_close, graph, settings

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
    weights = model.contents.members[0].weights
    return weights["entity"]["vector"], weights["relation"]["vector"]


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
    folder = FOLDER / "latent_rgcn"
    source = kgjax.load_model(folder)
    _, weights, vectors = source.contents.members[0]
    stages = {"embedding": weights["entity"]["vector"], **vectors["entity"]}
    assert len({table.tobytes() for table in stages.values()}) == 3
    config = settings(init_from=str(folder), dim=source.config.dim, **target)
    params = {x: {"vector": 0 * weights[x]["vector"][None]} for x in ("entity", "relation")}
    api.warm_start_for(source.data, config, events.ignore)(types.SimpleNamespace(params=params))
    assert_close(params["entity"]["vector"][0], stages[stage], 0)
