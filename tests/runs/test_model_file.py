"""Files of every format, as they were first written, still give their scores."""

import shutil

import numpy as np
import pytest

import kgjax
from kgjax import events
from kgjax.core import storage
from kgjax.runs import model_file
from tests.fixtures.make import MODELS, UNFINISHED, folder_of
from tests.support import assert_close, model_scores


@pytest.fixture(params=range(1, storage.FORMAT + 1), ids="format {}".format)
def folder(request):
    return folder_of(request.param)


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_gives_its_scores(folder, name):
    model = kgjax.load_model(folder / name)
    assert_close(model_scores(model), np.load(folder / f"{name}_scores.npy"))


def test_a_stored_instant_model_gives_its_scores_whatever_weights_are_shipped():
    model = kgjax.load_model(folder_of(2) / "instant")
    assert_close(model_scores(model), np.load(folder_of(2) / "instant_scores.npy"))


def test_stored_weights_still_encode_to_the_stored_vectors(folder):
    scorer = kgjax.load_model(folder / "latent_rgcn").scorer
    assert_close(scorer.on(scorer.graph).members, scorer.members)


def test_a_stored_checkpoint_resumes_to_the_stored_model(folder, tmp_path):
    finished, seen = kgjax.load_model(folder / "nkge_conve"), []
    run = shutil.copytree(folder / UNFINISHED, tmp_path / "run")
    model = kgjax.train(finished.data, finished.config, workdir=run, progress=seen.append)
    assert [event.step for event in seen if isinstance(event, events.Started)] == [6]
    # Loosely, since the remaining steps are training's to change.
    scores = model_scores(model).ravel(), np.load(folder / "nkge_conve_scores.npy").ravel()
    assert np.corrcoef(*scores)[0, 1] > 0.95


@pytest.mark.parametrize("name", MODELS)
def test_a_migrated_model_is_saved_whole_with_its_weights_apart_from_its_graph(name, tmp_path):
    model = kgjax.load_model(folder_of(1) / name)
    model.save(tmp_path)
    assert_close(model_scores(kgjax.load_model(tmp_path)), model_scores(model), 0)
    arrays, _ = storage.read_archive(tmp_path / model_file.MODEL, "model")
    assert_close(arrays["weights"]["models"]["0"]["0"], model.params.to_arrays(), 0)
    assert_close(arrays["graph"]["train"], model.graph.triples, 0)
