import types

import jax
import numpy as np
import pytest

from kgjax.core import devices
from kgjax.core.arrays import NO_ROW, gather_rows, local_shard, update_rows
from tests.support import assert_close, normals

CPUS = jax.devices("cpu")


@pytest.mark.parametrize("seeds, shape", [(1, (1, 4)), (2, (2, 2)), (3, (1, 4)), (8, (4, 1))])
def test_the_mesh_uses_every_device(seeds, shape):
    assert devices.make_mesh(seeds, CPUS).devices.shape == shape


def test_sharded_rows_are_gathered_and_updated_as_in_a_whole_table():
    table, values = normals((8, 3), (4, 3))
    rows = np.int32([0, 3, 7, NO_ROW])

    def on_each(part):
        gathered = gather_rows(part, jax.numpy.asarray(rows), "x")
        return gathered, update_rows(part, jax.numpy.asarray(rows), values, "x")

    gathered, updated = jax.device_get(jax.pmap(on_each, "x", devices=CPUS)(table.reshape(4, 2, 3)))
    assert_close(gathered, np.tile(np.vstack([table[rows[:3]], np.zeros(3)]), (4, 1, 1)), 0)
    table[rows[:3]] = values[:3]
    assert_close(updated.reshape(8, 3), table, 0)


def test_own_parts_cover_an_uneven_batch_once():
    batch = np.tile(np.arange(1, 6), (4, 1))
    parts = jax.pmap(lambda x: local_shard(x, "x"), "x", devices=CPUS)(batch)
    assert parts.tolist() == [[1, 2], [3, 4], [5, 0], [0, 0]]


@pytest.mark.parametrize("gigabytes, expected", [(6, 2**23), (60, 2**26), (60.1, 2**26)])
def test_an_accelerators_chunks_follow_its_memory(gigabytes, expected, monkeypatch):
    card = types.SimpleNamespace(memory_stats=lambda: {"bytes_limit": int(gigabytes * 1e9)})
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "local_devices", lambda: [card])
    assert devices.chunk_elements() == expected
