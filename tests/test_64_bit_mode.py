"""A program that has turned JAX's 64-bit mode on gets the same results, and keeps its mode."""

import jax
import pytest

import kgjax
from tests.support import LATENT_RGCN, NKGE_CONVE, assert_close, graph, model_scores, settings

RERANKED = NKGE_CONVE | {"rerank_folds": 0, "shortlist": 8}


def results(changes, folder):
    kgjax.train(graph(), settings(**changes), workdir=folder)
    model = kgjax.load_model(folder)
    if model.config.latent == "none":
        shown = [row["attention"] for row in model.explain(head="e001", relation="r0")]
    else:
        shown = [row["score"] for row in model.sample_entity()]
    return model_scores(model), kgjax.evaluate(model)["filtered"], shown


@pytest.mark.parametrize("changes", [LATENT_RGCN, RERANKED], ids=["latent", "reranked memory"])
def test_training_and_scoring_give_the_same_bits(changes, tmp_path):
    with jax.enable_x64(True):
        wide = results(changes, tmp_path / "wide")
        assert jax.numpy.zeros(1).dtype == "float64"
    assert_close(wide, results(changes, tmp_path / "narrow"), 0)
