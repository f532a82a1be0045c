"""Calibration on scores whose true probabilities are known. No model is involved."""

import copy

import numpy as np
import pytest

from kgjax.calibration import reliability, triple_calibration
from kgjax.calibration.calibrator import Calibrator, obstacle
from kgjax.evaluation import candidates
from kgjax.evaluation.division import divide
from kgjax.evaluation.triple_scores import gather_evidence
from kgjax.graph.answers import KnownAnswers
from kgjax.graph.roles import Roles
from kgjax.model.scorer import NonFiniteScores
from tests import support

ENTITIES, RELATIONS = 400, 60
HEADS, TAILS, KINDS = support.normals((ENTITIES, 6), (ENTITIES, 6), (RELATIONS, 6))


def true_logits(sources, relations):
    inverse = (relations >= RELATIONS)[:, None]
    kinds = KINDS[relations % RELATIONS]
    return np.where(inverse, TAILS[sources] * kinds @ HEADS.T, HEADS[sources] * kinds @ TAILS.T)


def chunks_of(score):
    def chunks(sources, relations):
        for indices in np.array_split(np.arange(len(sources))[::-1], 3):
            if len(indices):
                yield indices, np.pad(score(sources[indices], relations[indices]), (0, 2))

    return chunks


def calibrate(data, chunks):
    return Calibrator(data, data.valid)(chunks)


@pytest.fixture(scope="module")
def data():
    random = np.random.RandomState(0)
    heads, relations = random.randint(ENTITIES, size=7000), random.randint(RELATIONS, size=7000)
    tails = (true_logits(heads, relations) + random.gumbel(size=(7000, ENTITIES))).argmax(1)
    triples = random.permutation(np.unique(np.stack([heads, relations, tails], 1), axis=0))
    return support.dataset(ENTITIES, RELATIONS, triples[:1000], triples[1000:4500], triples[4500:])


def test_validation_is_divided_once_by_triple(data):
    stopping, calibrating = divide(data.valid)
    assert len(stopping) == len(calibrating)
    np.testing.assert_array_equal(np.unique(np.r_[stopping, calibrating], axis=0), data.valid)
    np.testing.assert_array_equal(divide(data.valid.copy()).calibrating, calibrating)


def test_a_small_validation_split_all_goes_to_stopping_and_the_reason_is_given(data):
    small = copy.replace(data, valid=data.valid[:99])
    assert len(divide(small.valid).stopping) == 99
    assert "needs 100 validation triples, and tiny has 99" in obstacle(small)
    assert obstacle(copy.replace(data, valid=data.valid[:100])) is None


def shortlisted(scores):
    return np.where(scores >= np.sort(scores)[:, [-20]], scores, scores - 1000)


@pytest.mark.parametrize(
    "distort",
    [lambda x: x / 50 - 7, lambda x: 30 * x, shortlisted],
    ids=["timid", "overconfident", "shortlisted"],
)
def test_scores_of_any_scale_become_calibrated_and_sets_cover(data, distort):
    chunks = chunks_of(lambda *query: distort(true_logits(*query)))
    calibration = calibrate(data, chunks)
    for coverage in (0.7, 0.9):
        check = reliability.check_queries(chunks, calibration, data, coverage=coverage)
        assert check["covered"] == pytest.approx(coverage, abs=0.025)
        assert check["mean_size"] < ENTITIES / 2
    assert check["ece"] < 0.035


def test_sets_cover_where_test_facts_are_rivals_of_the_answer():
    random = np.random.RandomState(0)
    logits = true_logits(np.arange(ENTITIES), np.zeros(ENTITIES, int))
    tails = np.argsort(-logits - random.gumbel(size=logits.shape))[:, :12]
    triples = np.stack(np.broadcast_arrays(np.arange(ENTITIES)[:, None], 0, tails), -1)
    parts = np.split(random.permutation(triples.reshape(-1, 3)), [1500, 2300])
    dense, chunks = support.dataset(ENTITIES, RELATIONS, *parts), chunks_of(true_logits)
    check = reliability.check_queries(chunks, calibrate(dense, chunks), dense, coverage=0.5)
    assert check["covered"] == pytest.approx(0.5, abs=0.035)


def test_triple_probabilities_hold_at_the_base_rate(data):
    chunks, roles = chunks_of(true_logits), Roles(data.train, ENTITIES, RELATIONS)
    calibration = calibrate(data, chunks)
    true = data.test[::2]
    triples = np.r_[true, triple_calibration.corrupt(true, roles, 9, seed=5)]
    evidence = gather_evidence(chunks, triples, roles, calibration.queries)
    log_odds = calibration.triples.log_odds(evidence, triples[:, 1])
    chances = triple_calibration.probabilities(log_odds, calibration.base_rate)
    found = reliability.classification_metrics(chances, np.arange(len(triples)) < len(true))
    assert (calibration.verified, calibration.base_rate) == (False, 0.1)
    assert found["ece"] < 0.02
    assert found["brier"] < 0.075  # Knowing the base rate alone gives 0.09.


def test_searches_doubt_the_models_own_guesses(data):
    chunks, roles = chunks_of(true_logits), Roles(data.train, ENTITIES, RELATIONS)
    calibration = calibrate(copy.replace(data, valid=data.valid[::4]), chunks)
    known = KnownAnswers(data.train, RELATIONS)
    guesses = triple_calibration.guess(chunks, roles.queries()[::7], known, roles)
    assert not set(map(tuple, guesses)) & set(map(tuple, data.train))
    evidence = gather_evidence(chunks, guesses, roles, calibration.queries)
    given, searched = (x.log_odds(evidence, guesses[:, 1]) for x in calibration[1:3])
    assert searched.mean() < given.mean() - 1


def test_no_sampled_guess_outweighs_the_others_where_few_queries_have_answers(data):
    roles = Roles(data.train, ENTITIES, RELATIONS)
    assert len(roles.queries()) < 0.05 * 2 * ENTITIES * RELATIONS
    finds = calibrate(copy.replace(data, valid=data.valid[::20]), chunks_of(true_logits)).finds
    guesses = finds.weights[~finds.is_checked]
    assert guesses.min() == guesses.max()
    # Three answers to each answered query, and half as many again to the others.
    assert guesses.sum() == pytest.approx(4.5 * len(roles.queries()), rel=0.15)


def test_evidence_of_links_leaves_out_the_triple_itself(data):
    chunks = chunks_of(true_logits)
    queries = calibrate(copy.replace(data, valid=data.valid[:100]), chunks).queries
    graph = Roles(np.array([[0, 0, 1], [0, 0, 2], [2, 1, 3], [4, 0, 4]]), ENTITIES, RELATIONS)
    triples = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 0], [4, 0, 4], [0, 0, 3]])
    evidence = gather_evidence(chunks, triples, graph, queries)
    assert evidence[:, -2:].tolist() == [[0, 0], [1, 0], [1, 1], [0, 0], [0, 0]]
    # Entity 3 is linked to one of the two known answers of (0, 0), and entity 1 to neither.
    assert np.exp(evidence[[4, 0], 8]) == pytest.approx([0.51, 0.01])


def test_a_sketch_of_many_candidates_gives_exact_places_and_nearly_the_normaliser():
    random = np.random.RandomState(0)
    scores = random.standard_normal((3, 12_000)).astype("f4")
    hidden = np.repeat([1, 2], [9000, 11_990]), np.r_[:9000, :11_990]
    block = candidates.Block(np.arange(3), scores, hidden)
    totals = (block.profile.counts * np.exp(block.profile.scores)).sum(1)
    assert totals == pytest.approx(np.exp(block.open_scores).sum(1), rel=0.02)
    ordered = -np.sort(-block.open_scores)
    for place in (0, 1199, 1200, 5000):
        expected = ordered[block.rows, np.minimum(place, block.counts - 1)]
        np.testing.assert_array_equal(block.score_at(block.rows, np.array(place)), expected)


def test_test_triples_never_reach_calibration(data):
    data = copy.replace(data, valid=data.valid[::20])
    other = copy.replace(support.with_other_test_triples(data), test_negatives=data.test)
    fitted = [calibrate(x, chunks_of(true_logits)).to_arrays() for x in (data, other)]
    support.assert_close(*fitted, tolerance=0)


def test_equal_scores_share_the_probability_equally(data):
    chunks = chunks_of(lambda sources, _: np.zeros((len(sources), ENTITIES), "f4"))
    calibration = calibrate(copy.replace(data, valid=data.valid[:100]), chunks)
    block = candidates.Block(np.arange(1), np.zeros((1, ENTITIES)), (np.zeros(2, int), [3, 4]))
    log = calibration.queries.chances(block.profile).log(block.rows, np.zeros(1))
    assert np.exp(log) == pytest.approx(1 / (ENTITIES - 2))
    assert np.isfinite(calibration.triples.weights).all()


def test_blocks_on_threads_give_what_a_plain_sort_gives(data, monkeypatch):
    monkeypatch.setattr(candidates, "_BLOCK_SCORES", 3 * ENTITIES)
    queries, known = data.train[:40], KnownAnswers(data.train, RELATIONS)

    def visit(block):
        own = block.scores[block.rows, queries[block.indices, 2]]
        return block.indices, block.leading(block.rows, lambda x: x > own), block.profile.counts

    parts = candidates.sweep(chunks_of(true_logits), queries, known, ENTITIES, visit)
    _, above, counts = candidates.in_query_order(parts)
    for i, scores in enumerate(true_logits(*queries.T[:2])):
        hidden = set(known.of(*queries[[i], :2].T)[1]) - {queries[i, 2]}
        assert above[i] + 1 == support.naive_rank(scores, queries[i, 2], hidden)
        assert counts[i].sum() == ENTITIES - len(hidden)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("column", [0, 1])
def test_a_non_finite_score_is_an_error_even_if_hidden(bad, column):
    scores = np.zeros((1, 4))
    scores[0, column] = bad
    with pytest.raises(NonFiniteScores):
        candidates.Block(np.arange(1), scores, (np.zeros(1, int), np.zeros(1, int)))


def test_classification_metrics_by_hand():
    chances = np.repeat([0.2, 0.9], 10)
    truth = np.repeat([False, True], 10)
    truth[0] = True
    found = reliability.classification_metrics(chances, truth)
    assert (found["accuracy"], found["f1"]) == (0.95, pytest.approx(20 / 21))
    assert found["brier"] == pytest.approx((0.64 + 9 * 0.04 + 10 * 0.01) / 20)
    # Bins of two: one holds the surprise, four hold two false triples, and five two true ones.
    assert found["ece"] == pytest.approx((0.3 + 4 * 0.2 + 5 * 0.1) / 10)
