import jax
import numpy as np
import pytest
from scipy import stats

from kgjax.graph import subgraphs
from tests.support import graph

KEYS = np.arange(400, dtype=np.uint32)


def for_each_key(sampler):
    return jax.device_get(jax.jit(jax.vmap(sampler))(KEYS))


def test_uniform_samples_are_distinct_and_even():
    samples = for_each_key(lambda key: subgraphs.uniform(key, 30, 10))
    assert all(len(set(sample)) == 10 for sample in samples)
    assert stats.chisquare(np.bincount(samples.ravel(), minlength=30)).pvalue > 1e-3
    assert subgraphs.uniform(KEYS[0], 3, 10).tolist() == [0, 1, 2]


def test_local_samples_cover_the_triples_around_each_entity_and_no_others():
    train = graph().train
    ends = train[:, ::2].ravel()
    offsets = np.append(0, np.cumsum(np.bincount(ends, minlength=23)))
    index = jax.device_put((np.int32([3, 8]), offsets, np.argsort(ends, kind="stable") // 2))
    samples = for_each_key(lambda key: subgraphs.local(key, *index, 6))
    for column, entity in enumerate([3, 8]):
        touching = np.flatnonzero((train[:, ::2] == entity).any(1))
        np.testing.assert_array_equal(np.unique(samples[:, column::2]), touching)


def test_breadth_first_search_finishes_a_level_before_the_next():
    path = np.int32([[i, 0, i + 1] for i in range(29)])
    masks = for_each_key(lambda key: subgraphs.breadth_first_entities(key, path, 30, 6))
    assert (masks.sum(1) == 6).all() and masks.any(0).all()
    assert all(np.ptp(np.flatnonzero(mask)) == 5 for mask in masks)


@pytest.mark.parametrize("count, taken, components", [(7, 7, 3), (100, 12, 4)])
def test_breadth_first_search_jumps_only_when_a_component_ends(count, taken, components):
    """Four triangles, and an entity with no triple."""
    triangles = np.int32([[i, 0, i // 3 * 3 + (i + 1) % 3] for i in range(12)])
    for mask in for_each_key(
        lambda key: subgraphs.breadth_first_entities(key, triangles, 13, count)
    ):
        assert mask.sum() == taken and not mask[12]
        assert len(set(np.flatnonzero(mask) // 3)) == components


def test_a_breadth_first_sample_is_the_triples_among_its_entities():
    train = jax.device_put(graph().train)
    masks, (ids, real) = for_each_key(
        lambda key: (
            subgraphs.breadth_first_entities(key, train, 23, 8),
            subgraphs.breadth_first(key, train, 23, 8, 60),
        )
    )
    for mask, sample, kept in zip(masks, ids, real, strict=True):
        inside = np.flatnonzero(mask[graph().train[:, ::2]].all(1))
        assert sorted(sample[kept]) == inside.tolist()


def owners_of_local_samples(entities, size):
    """Triple i is the only one that touches entity i, and entities 6 and 9 have none."""
    degrees = np.int32([1, 1, 1, 1, 1, 1, 0, 1, 1, 0])
    offsets = np.append(0, np.cumsum(degrees))
    index = jax.device_put((np.int32(entities), offsets, np.flatnonzero(degrees)))
    return for_each_key(lambda key: subgraphs.local(key, *index, size))


def test_entities_that_outnumber_the_local_draws_have_equal_chances():
    samples = owners_of_local_samples(range(10), 3)
    assert all(len(set(sample)) == 3 for sample in samples)
    entities, counts = np.unique(samples, return_counts=True)
    assert entities.tolist() == [0, 1, 2, 3, 4, 5, 7, 8]
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("size", [2, 6])
def test_an_isolated_entity_leaves_its_local_draws_to_the_others(size):
    samples = owners_of_local_samples([6, 2, 9, 4], size)
    assert (np.sort(samples) == np.repeat([2, 4], size // 2)[None]).all()
