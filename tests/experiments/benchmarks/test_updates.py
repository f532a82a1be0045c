import numpy as np

import kgjax
from experiments.benchmarks import updates
from kgjax.data.changes import changed
from kgjax.data.options import ReadOptions
from tests import planted


def test_the_update_restores_all_that_was_hidden_of_training(tmp_path):
    whole = planted.data()
    updates.write_files(whole, np.arange(planted.ENTITIES) >= 45, tmp_path)
    part = kgjax.load_dataset(tmp_path / "part")
    assert part.entities == whole.entities[:45]
    data, _ = changed(part, tmp_path / "hidden.csv", None, tmp_path / "text.csv", ReadOptions(), [])
    assert np.array_equal(data.train, whole.train)
    assert data.entity_names[45:] == whole.entity_names[45:]
