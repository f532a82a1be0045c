import numpy as np

from kgjax.graph.roles import Roles

# Cities 0 to 2 have a country, and two of them a time zone. Relation 2 and entity 5 are unused.
ROLES = Roles(np.array([[0, 0, 3], [1, 0, 3], [2, 0, 3], [0, 1, 4], [1, 1, 4]]), 6, 3)


def test_mask_marks_who_has_filled_each_role():
    masks = ROLES.mask(np.array([0, 4, 2]))
    assert [np.flatnonzero(mask).tolist() for mask in masks] == [[3], [0, 1], []]


def test_samples_come_from_the_role_or_else_from_anywhere():
    drawn = ROLES.sample(np.repeat([4, 2], 200), np.random.RandomState(0))
    assert (set(drawn[:200]), set(drawn[200:])) == ({0, 1}, {0, 1, 2, 3, 4})


def test_affinity_tells_a_city_without_a_time_zone_from_a_country():
    found = ROLES.affinities(np.array([2, 3, 0, 5]), np.full(4, 4))
    np.testing.assert_allclose(found, [2 / 3, 0, (2 / 3 + 1) / 2, 0])


def test_queries_are_distinct_and_go_both_ways():
    forward, inverse = [[0, 0], [0, 1], [1, 0], [1, 1], [2, 0]], [[3, 3], [4, 4]]
    assert sorted(np.transpose(ROLES.queries()[:2]).tolist()) == forward + inverse


def test_one_country_leaves_little_room_for_another_and_one_city_leaves_much():
    found = ROLES.room(np.array([0, 3, 0, 2]), np.array([1, 1, 0, 1]))
    np.testing.assert_allclose(found, [0.5 / 4, 1.5 / 2, 1, 0.5])
