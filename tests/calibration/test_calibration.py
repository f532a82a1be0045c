"""Calibration on scores whose true probabilities are known. No model is involved."""

import copy

import numpy as np
import pytest

from kgjax.calibration import reliability
from kgjax.calibration.calibrator import Calibrator, guess, obstacle
from kgjax.calibration.triple_evidence import COLUMNS, column, gather_evidence
from kgjax.calibration.triples import at_base_rate, corrupt
from kgjax.evaluation.candidates import Candidates
from kgjax.evaluation.division import divide
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from tests import support

ENTITIES, RELATIONS = 400, 60
HEADS, TAILS, KINDS = support.normals((ENTITIES, 6), (ENTITIES, 6), (RELATIONS, 6))


def true_logits(sources, relations):
    inverse = (relations >= RELATIONS)[:, None]
    kinds = KINDS[relations % RELATIONS]
    return np.where(inverse, TAILS[sources] * kinds @ HEADS.T, HEADS[sources] * kinds @ TAILS.T)


def calibrate(data, score=true_logits):
    scorer = support.scorer_of(score, data.graph, 500)
    return scorer, Calibrator(data, data.valid)(scorer)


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
    scorer, calibration = calibrate(data, lambda *query: distort(true_logits(*query)))
    for coverage in (0.7, 0.9):
        check = reliability.check_queries(scorer, calibration, data, coverage=coverage)
        assert check["covered"] == pytest.approx(coverage, abs=0.025)
        assert check["mean_size"] < ENTITIES / 2
    assert check["ece"] < 0.035


def test_sets_cover_where_test_facts_compete_with_the_answer():
    random = np.random.RandomState(0)
    logits = true_logits(np.arange(ENTITIES), np.zeros(ENTITIES, int))
    tails = np.argsort(-logits - random.gumbel(size=logits.shape))[:, :12]
    triples = np.stack(np.broadcast_arrays(np.arange(ENTITIES)[:, None], 0, tails), -1)
    parts = np.split(random.permutation(triples.reshape(-1, 3)), [1500, 2300])
    dense = support.dataset(ENTITIES, RELATIONS, *parts)
    check = reliability.check_queries(*calibrate(dense), dense, coverage=0.5)
    assert check["covered"] == pytest.approx(0.5, abs=0.035)


def test_triple_probabilities_hold_at_the_base_rate(data):
    scorer, calibration = calibrate(data)
    true = data.test[::2]
    triples = np.r_[true, corrupt(true, data.graph, 9, seed=5)]
    evidence = gather_evidence(scorer, triples, calibration.queries)
    log_odds = calibration.triples.log_odds(evidence, triples[:, 1])
    probabilities = at_base_rate(log_odds, calibration.base_rate)
    found = reliability.classification_metrics(probabilities, np.arange(len(triples)) < len(true))
    assert (calibration.verified, calibration.base_rate) == (False, 0.1)
    assert found["ece"] < 0.02
    assert found["brier"] < 0.075  # Knowing the base rate alone gives 0.09.


def test_searches_doubt_the_models_own_guesses(data):
    scorer, calibration = calibrate(copy.replace(data, valid=data.valid[::4]))
    guesses = guess(scorer, data.graph.roles.queries().take(np.s_[::7]), data.graph.answers)
    assert not set(map(tuple, guesses)) & set(map(tuple, data.train))
    evidence = gather_evidence(scorer, guesses, calibration.queries)
    given, searched = (x.log_odds(evidence, guesses[:, 1]) for x in calibration[1:3])
    assert searched.mean() < given.mean() - 1


def test_no_sampled_guess_outweighs_the_others_where_few_queries_have_answers(data):
    answered = len(data.graph.roles.queries().sources)
    assert answered < 0.05 * 2 * ENTITIES * RELATIONS
    finds = calibrate(copy.replace(data, valid=data.valid[::20]))[1].finds
    guesses = finds.weights[~finds.is_checked]
    assert guesses.min() == guesses.max()
    # Three answers to each answered query, and half as many again to the others.
    assert guesses.sum() == pytest.approx(4.5 * answered, rel=0.15)


def test_evidence_of_links_leaves_out_the_triple_itself(data):
    queries = calibrate(copy.replace(data, valid=data.valid[:100]))[1].queries
    facts = np.array([[0, 0, 1], [0, 0, 2], [2, 1, 3], [4, 0, 4]])
    scorer = support.scorer_of(true_logits, Graph.of_ids(facts, ENTITIES, RELATIONS))
    triples = np.array([[0, 0, 1], [0, 1, 1], [1, 0, 0], [4, 0, 4], [0, 0, 3]])
    evidence = gather_evidence(scorer, triples, queries)
    assert column(evidence, "is_linked").tolist() == [0, 1, 1, 0, 0]
    assert column(evidence, "has_reverse").tolist() == [0, 0, 1, 0, 0]
    # Entity 3 is linked to one of the two known answers of (0, 0), and entity 1 to neither.
    shares = np.exp(column(evidence, "tail_log_linked_share"))
    assert shares[[4, 0]] == pytest.approx([0.51, 0.01])


def test_the_evidence_is_in_the_order_of_stored_weights():
    of_an_end = ["log_probability", "probability", "log_rank", "reciprocal_rank"]
    of_an_end += ["log_other_answers", "is_only_answer", "log_room", "log_linked_share"]
    of_an_end += ["log_degree", "log_affinity"]
    ends = [f"{end}_{name}" for end in ("tail", "head") for name in of_an_end]
    assert list(COLUMNS) == ["score", *ends, "is_linked", "has_reverse"]


def test_test_triples_never_reach_calibration(data):
    data = copy.replace(data, valid=data.valid[::20])
    other = copy.replace(support.with_other_test_triples(data), test_negatives=data.test)
    fitted = [calibrate(x)[1].to_arrays() for x in (data, other)]
    support.assert_close(*fitted, tolerance=0)


def test_equal_scores_share_the_probability_equally(data):
    _, calibration = calibrate(copy.replace(data, valid=data.valid[:100]), lambda *_: 0)
    zero, allowed = np.zeros(1, int), np.arange(ENTITIES) >= 2
    among = Candidates(zero, np.zeros((1, ENTITIES)), Queries(zero, zero, allowed))
    log = calibration.queries.log_probabilities(among, among.rows, np.zeros(1))
    assert np.exp(log) == pytest.approx(1 / (ENTITIES - 2))
    assert np.isfinite(calibration.triples.weights).all()


def test_classification_metrics_by_hand():
    probabilities = np.repeat([0.2, 0.9], 10)
    truth = np.repeat([False, True], 10)
    truth[0] = True
    found = reliability.classification_metrics(probabilities, truth)
    assert (found["accuracy"], found["f1"]) == (0.95, pytest.approx(20 / 21))
    assert found["brier"] == pytest.approx((0.64 + 9 * 0.04 + 10 * 0.01) / 20)
    # Bins of two: one holds the surprise, four hold two false triples, and five two true ones.
    assert found["ece"] == pytest.approx((0.3 + 4 * 0.2 + 5 * 0.1) / 10)
