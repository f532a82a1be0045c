import numpy as np
import pytest

from experiments.benchmarks.graphs import as_dataset, power_law_graph, write_tsv
from kgjax.errors import KgjaxError


@pytest.mark.parametrize("shape", [(2000, 7, 12_000), (50, 3, 50), (6, 9, 81)])
def test_triples_are_distinct_seeded_and_use_everything(shape):
    entities, relations, count = shape
    triples = power_law_graph(*shape, seed=1)
    assert (triples.shape, triples.dtype) == ((count, 3), np.int32)
    assert np.array_equal(triples, np.unique(triples, axis=0))
    assert np.array_equal(triples, power_law_graph(*shape, seed=1))
    assert not np.array_equal(triples, power_law_graph(*shape, seed=2))
    train = as_dataset(triples).train
    assert set(train[:, ::2].ravel()) == set(range(entities))
    assert set(train[:, 1]) == set(range(relations))


def test_degrees_have_a_heavy_tail():
    degrees = np.bincount(power_law_graph(2000, 7, 12_000, seed=0)[:, ::2].ravel())
    assert degrees.max() > 30 * np.median(degrees)


def test_the_file_and_the_splits_hold_the_same_triples(tmp_path):
    triples = power_law_graph(120, 11, 600, seed=0)
    data = as_dataset(triples)
    assert len(data.valid) == len(data.test) == 30
    assert (data.entities, data.relations) == (sorted(data.entities), sorted(data.relations))
    write_tsv(triples, tmp_path / "graph.tsv")
    assert (tmp_path / "graph.tsv").read_text().splitlines() == sorted(
        f"{data.entities[h]}\t{data.relations[r]}\t{data.entities[t]}"
        for h, r, t in np.vstack([data.train, data.valid, data.test])
    )


@pytest.mark.parametrize("count", [9, 101])
def test_impossible_sizes_are_refused(count):
    with pytest.raises(KgjaxError, match=f"{count} triples"):
        power_law_graph(10, 1, count, seed=0)
