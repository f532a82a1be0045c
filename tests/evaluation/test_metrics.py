import numpy as np
import pytest

from kgjax.errors import KgjaxError
from kgjax.evaluation import metrics
from kgjax.evaluation.division import divide
from kgjax.evaluation.ranks import Ranks
from tests.support import dataset, random_triples, scorer_of


def by_id(data):
    """Entity 0 is the best answer to everything, entity 1 the next, and so on."""
    return scorer_of(lambda *_: -np.arange(5)[None], data.graph)


def test_metrics_of_ranks():
    assert metrics.metrics(np.array([1, 1.5, 4, 20])) == pytest.approx(
        {"mrr": 59 / 120, "mr": 6.625, "hits@1": 0.25, "hits@3": 0.5, "hits@10": 0.75}
    )


def test_test_is_filtered_by_every_split_and_validation_never_by_test():
    data = dataset(5, 1, train=[(4, 0, 0)], valid=[(4, 0, 1)], test=[(4, 0, 2), (4, 0, 3)])
    ranks = metrics.rank_split(by_id(data), data, "test")
    assert ranks.raw.tolist() == [3, 4, 5, 5]
    assert ranks.filtered.tolist() == [1, 1, 5, 5]
    data = dataset(5, 1, train=[(4, 0, 0)], valid=[(4, 0, 2)], test=[(4, 0, 1)])
    assert metrics.rank_split(by_id(data), data, "valid").filtered.tolist() == [2, 5]


@pytest.mark.parametrize("split, message", [("test", "no test triples"), ("dev", "Unknown split")])
def test_a_split_that_cannot_be_ranked_is_named(split, message):
    data = dataset(5, 1, [(0, 0, 1)])
    with pytest.raises(KgjaxError, match=message):
        metrics.rank_split(by_id(data), data, split)


def test_summary_by_direction_category_and_relation():
    one_to_one, one_to_many = [(0, 0, 1), (2, 0, 3)], [(0, 1, 1), (0, 1, 2)]
    many_to_one = [(1, 2, 0), (2, 2, 0)]
    many_to_many = [(h, 3, t) for h in (0, 1) for t in (2, 3)]
    train = one_to_one + one_to_many + many_to_one + many_to_many
    data = dataset(5, 4, train, test=[(1, 0, 2), (1, 1, 3), (3, 2, 1), (4, 3, 0)])
    filtered = np.float64([1, 2, 3, 4, 11, 12, 13, 14])
    summary = metrics.summarise(Ranks(filtered + 100, filtered), data, "test", data.test)

    def mean_ranks(groups):
        return {name: group["filtered"]["mr"] for name, group in summary[groups].items()}

    assert (summary["raw"]["mr"], summary["filtered"]["mr"]) == (107.5, 7.5)
    assert (summary["queries"], summary["unseen_triples"]) == (8, 1)
    assert mean_ranks("by_direction") == {"tail": 2.5, "head": 12.5}
    assert mean_ranks("by_category") == {"1-1": 6, "1-N": 7, "N-1": 8, "N-N": 9}
    assert mean_ranks("by_relation") == {"r0": 6, "r1": 7, "r2": 8, "r3": 9}


@pytest.mark.parametrize("count, calibrating", [(0, 0), (9, 0), (1001, 500)])
def test_validation_is_divided_into_disjoint_parts(count, calibrating):
    valid = random_triples(30, 2, count)
    division = divide(valid)
    assert len(division.calibrating) == calibrating
    assert sorted(np.concatenate(division).tolist()) == sorted(valid.tolist())
