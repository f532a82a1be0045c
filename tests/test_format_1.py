"""Files of format 1, as they were first written, still give their scores."""

import shutil

import numpy as np
import pytest

import kgjax
from kgjax import events
from kgjax.model.encoding import GraphEncoder
from tests.fixtures.make_format_1 import FOLDER, MODELS, UNFINISHED
from tests.support import assert_close, model_scores


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_gives_its_scores(name):
    model = kgjax.load_model(FOLDER / name)
    assert_close(model_scores(model), np.load(FOLDER / f"{name}_scores.npy"))


def test_stored_weights_still_encode_to_the_stored_vectors():
    contents = kgjax.load_model(FOLDER / "latent_rgcn").contents
    (member,) = contents.members
    encoder = GraphEncoder(contents.config, contents.sizes, contents.data.train)
    assert_close(encoder(member.weights), member.vectors)


def test_a_stored_checkpoint_resumes_to_the_stored_model(tmp_path):
    finished, seen = kgjax.load_model(FOLDER / "nkge_conve"), []
    folder = shutil.copytree(FOLDER / UNFINISHED, tmp_path / "run")
    model = kgjax.train(finished.data, finished.config, workdir=folder, progress=seen.append)
    assert [event.step for event in seen if isinstance(event, events.Started)] == [6]
    # Loosely, since the remaining steps are training's to change.
    scores = model_scores(model).ravel(), np.load(FOLDER / "nkge_conve_scores.npy").ravel()
    assert np.corrcoef(*scores)[0, 1] > 0.95
