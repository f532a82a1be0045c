import jax
import numpy as np
import pytest

from kgjax.core import devices
from kgjax.errors import KgjaxError
from kgjax.evaluation.metrics import rank_split
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries, as_queries
from kgjax.graph.vocabulary import Vocabulary
from kgjax.model import embedding
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.scorer import NonFiniteScores
from kgjax.model.weights import EmbeddingTable, Weights
from tests import planted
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


def scorer_of(config, *members):
    """Each member is its entity and its relation vectors."""
    graph = Graph.of_ids(np.zeros((0, 3), np.int32), len(members[0][0]), len(members[0][1]) // 2)
    weights = [Weights(EmbeddingTable(x), EmbeddingTable(r), None, {}, {}) for x, r in members]
    return EmbeddingScorer.of(config, graph, dict(enumerate(weights)))


def test_five_entities_of_zeros_all_rank_third():
    scorer = scorer_of(settings(), (np.zeros((5, 8), np.float32), *normals((2, 8))))
    ranks = rank_split(scorer, dataset(5, 1, [(0, 0, 1)], test=[(2, 0, 3)]), "test")
    assert ranks.raw.tolist() == ranks.filtered.tolist() == [3, 3]


@pytest.mark.parametrize("decoder", ["distmult", "transe"])
def test_six_entities_of_one_vector_tie_in_chunks_of_any_size(decoder, monkeypatch):
    vector, relations = normals((1, 100), (2, 100))
    config = settings(decoder=decoder, dim=100)
    scorer = scorer_of(config, (vector.repeat(6, 0), relations))
    data = dataset(6, 1, [(0, 0, 0)], test=[(i, 0, i) for i in range(1, 6)])
    for size in (1, 3, 256):
        monkeypatch.setattr(EmbeddingScorer, "chunk_size", size)
        assert set(rank_split(scorer, data, "test").filtered) == {3.5}


@pytest.mark.parametrize("decoder", ["distmult", "rotate"])
def test_a_relation_of_nan_is_an_error(decoder):
    entities, relations = normals((5, 8), (2, 8))
    relations[1] = np.nan
    scorer = scorer_of(settings(decoder=decoder), (entities, relations))
    with pytest.raises(NonFiniteScores):
        rank_split(scorer, dataset(5, 1, [(0, 0, 1)], test=[(2, 0, 3)]), "test")


def test_members_are_averaged_in_full_precision_whatever_training_used():
    members = [normals((5, 8), (2, 8), seed=seed) for seed in (0, 1)]
    queries = np.int32([[4, 1], [0, 0]])
    expected = np.mean([(x[queries[:, 0]] * r[queries[:, 1]]) @ x.T for x, r in members], 0)
    with jax.default_matmul_precision("bfloat16"):
        scorer = scorer_of(settings(precision="bfloat16"), *members)
        assert_close(all_scores(scorer, queries), expected, 1e-5)


@pytest.mark.parametrize("norm", [1, 2])
def test_rotate_on_100_000_entities_needs_bounded_memory(norm):
    config = settings(decoder="rotate", norm=norm, dim=256)
    scorer = scorer_of(
        config, (np.zeros((100_000, 256), np.float32), np.ones((2, 256), np.float32))
    )
    (tables,), queries = scorer._placed_tables, np.zeros((scorer.chunk_size, 2), np.int32)
    score = scorer._compiled.score
    compiled = score.lower(tables, None, tables.entity.vector, queries).compile()
    # The differences of one chunk's queries from all the entities would take 26 GB.
    assert compiled.memory_analysis().temp_size_in_bytes < 2**29


def test_encoding_and_fusing_in_chunks_change_nothing(monkeypatch):
    both_ends = {"encoder": "memory", "fusion": "both", "shared_negatives": False}
    setup = set_up(graph(), settings(unit_norm=True, latent="gaussian", **both_ends))
    weights = weights_of(random_like(jax.eval_shape(setup.init)))
    queries = as_queries(graph().test, 3)
    whole = all_scores(setup.scorer(weights), queries)
    monkeypatch.setattr(embedding, "_CHUNK_ROWS", 5)
    embedding._programs.cache_clear()
    monkeypatch.setattr(devices, "chunk_elements", lambda: 4 * 3 * 8)
    assert_close(all_scores(setup.scorer(weights), queries), whole)


def test_scoring_explains_running_out_of_memory(monkeypatch):
    def exhausted(*_):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 1 bytes.")

    scorer = scorer_of(settings(), normals((5, 8), (2, 8)))
    monkeypatch.setattr(embedding, "_programs", exhausted)
    with pytest.raises(KgjaxError, match="JAX_PLATFORMS=cpu"):
        all_scores(scorer, np.int32([[0, 0]]))


@pytest.mark.parametrize("queries", [Queries([5], [0]), Queries([-1], [0]), Queries([0], [2])])
def test_an_id_outside_the_graph_is_refused(queries):
    with pytest.raises(KgjaxError, match="outside 0 to"):
        scorer_of(settings(), normals((5, 8), (2, 8))).scores(queries)


@pytest.mark.parametrize("changes", [{"encoder": "rgcn"}, {"encoder": "cbow", "memory": "words"}])
def test_the_same_graph_under_other_ids_gives_the_same_scores(changes):
    scorer = planted.build(planted.data(), **changes).scorer
    graph, entities, relations = scorer.graph, np.arange(50)[::-1], np.array([2, 1, 0])
    heads, kinds, tails = graph.triples.T
    turned = Graph(
        Vocabulary("entity", graph.entities.labels[::-1], graph.entities.names[::-1]),
        Vocabulary("relation", graph.relations.labels[::-1], graph.relations.names[::-1]),
        np.stack([entities[heads], relations[kinds], entities[tails]], 1, dtype=np.int32),
        graph.descriptions[::-1],
    )
    scores = scorer.on(turned).scores(Queries(entities[:2], np.array([2, 5])))
    assert_close(scores[:, ::-1], scorer.scores(Queries([0, 1], [0, 3])))


def test_an_encoder_infers_a_new_entity_from_its_edges_and_leaves_the_far_ones_alone():
    scorer = planted.build(planted.data(), encoder="rgcn").scorer
    grown = scorer.on(scorer.graph.extend([("new", "r0", "e007")], entities=["alone"]))
    before, after = (x.members[0].vectors.entity.vector for x in (scorer, grown))
    assert np.flatnonzero(np.abs(after[:50] - before).max(1) > 1e-5).tolist() == [7]
    assert np.abs(after[50] - after[51]).max() > 0.01


def test_an_argument_of_the_wrong_kind_is_named():
    scorer = scorer_of(settings(), normals((5, 8), (2, 8)))
    with pytest.raises(KgjaxError, match="whole numbers, not Lyon"):
        scorer.scores(Queries(["Lyon"], [0]))
    with pytest.raises(KgjaxError, match="not a Dataset"):
        scorer.on(graph())
