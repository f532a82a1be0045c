import functools

import jax
import numpy as np
import pytest

from kgjax.core import devices
from kgjax.errors import KgjaxError
from kgjax.evaluation.metrics import rank_split
from kgjax.graph.queries import as_queries
from kgjax.model import encoding, scoring
from kgjax.model.network import Sizes
from kgjax.model.scorer import NonFiniteScores
from tests.support import (
    all_scores,
    assert_close,
    dataset,
    graph,
    normals,
    random_like,
    set_up,
    settings,
    weights_of,
)


def chunks_for(config, *members):
    """Each member is its entity and its relation vectors."""
    scorer = scoring.Scorer(config, Sizes(len(members[0][0]), len(members[0][1]) // 2), None)
    tables = [{"entity": {"vector": x}, "relation": {"vector": r}} for x, r in members]
    return scorer, functools.partial(scorer.chunks, [scorer.load(x, x) for x in tables])


def test_five_entities_of_zeros_all_rank_third():
    _, chunks = chunks_for(settings(), (np.zeros((5, 8), np.float32), *normals((2, 8))))
    ranks = rank_split(chunks, dataset(5, 1, [(0, 0, 1)], test=[(2, 0, 3)]), "test")
    assert ranks.raw.tolist() == ranks.filtered.tolist() == [3, 3]


@pytest.mark.parametrize("decoder", ["distmult", "transe"])
def test_six_entities_of_one_vector_tie_in_chunks_of_any_size(decoder):
    vector, relations = normals((1, 100), (2, 100))
    config = settings(decoder=decoder, dim=100)
    scorer, chunks = chunks_for(config, (vector.repeat(6, 0), relations))
    data = dataset(6, 1, [(0, 0, 0)], test=[(i, 0, i) for i in range(1, 6)])
    for scorer.chunk in (1, 3, 256):
        assert set(rank_split(chunks, data, "test").filtered) == {3.5}


@pytest.mark.parametrize("decoder", ["distmult", "rotate"])
def test_a_relation_of_nan_is_an_error(decoder):
    entities, relations = normals((5, 8), (2, 8))
    relations[1] = np.nan
    _, chunks = chunks_for(settings(decoder=decoder), (entities, relations))
    with pytest.raises(NonFiniteScores):
        rank_split(chunks, dataset(5, 1, [(0, 0, 1)], test=[(2, 0, 3)]), "test")


def test_members_are_averaged_in_full_precision_whatever_training_used():
    members = [normals((5, 8), (2, 8), seed=seed) for seed in (0, 1)]
    queries = np.int32([[4, 1], [0, 0]])
    expected = np.mean([(x[queries[:, 0]] * r[queries[:, 1]]) @ x.T for x, r in members], 0)
    with jax.default_matmul_precision("bfloat16"):
        _, chunks = chunks_for(settings(precision="bfloat16"), *members)
        assert_close(all_scores(chunks, queries, 5), expected, 1e-5)


@pytest.mark.parametrize("norm", [1, 2])
def test_rotate_on_100_000_entities_needs_bounded_memory(norm):
    config = settings(decoder="rotate", norm=norm, dim=256)
    tables = {"entity": {"vector": np.zeros((100_000, 256), np.float32)}}
    tables["relation"] = {"vector": np.ones((2, 256), np.float32)}
    scorer = scoring.Scorer(config, Sizes(100_000, 1), None)
    member, queries = scorer.load(tables, tables), np.zeros((scorer.chunk, 2), np.int32)
    compiled = scorer._scores.lower(member, member["by_row"]["vector"], queries).compile()
    # The differences of one chunk's queries from all the entities would take 26 GB.
    assert compiled.memory_analysis().temp_size_in_bytes < 2**29


def test_encoding_and_fusing_in_chunks_change_nothing(monkeypatch):
    both_ends = {"encoder": "memory", "fusion": "both", "shared_negatives": False}
    setup = set_up(graph(), settings(unit_norm=True, latent="gaussian", **both_ends))
    weights = weights_of(random_like(jax.eval_shape(setup.init)))
    queries = as_queries(graph().test, 3)
    whole = all_scores(setup.scorer(weights)[0], queries, 23)
    monkeypatch.setattr(encoding, "_CHUNK_ROWS", 5)
    monkeypatch.setattr(devices, "chunk_elements", lambda: 4 * 3 * 8)
    assert_close(all_scores(setup.scorer(weights)[0], queries, 23), whole)


def test_scoring_explains_running_out_of_memory():
    def exhausted(*_):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 1 bytes.")

    scorer, chunks = chunks_for(settings(), normals((5, 8), (2, 8)))
    scorer._scores = exhausted
    with pytest.raises(KgjaxError, match="JAX_PLATFORMS=cpu"):
        all_scores(chunks, np.int32([[0, 0]]), 5)
