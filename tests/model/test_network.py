import flax.linen as nn
import pytest

import kgjax
from kgjax import events
from kgjax.decoders import DECODERS
from kgjax.decoders.base import Decoder
from kgjax.errors import KgjaxError
from tests.support import assert_close, graph, model_scores, settings


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"encoder": "rgnc"}, "Unknown encoder 'rgnc'. Did you mean 'rgcn'"),
        ({"decoder": "tucker"}, "Unknown decoder 'tucker'"),
        ({"decoder": "complex", "dim": 7}, "dim must be even"),
        ({"decoder": "rotate", "dim": 7}, "dim must be even"),
        ({"decoder": "conve", "dim": 13}, "dim=13 does not allow"),
        ({"decoder": "conve", "relation_weight": 0.1}, "set relation_weight=0"),
        ({"encoder": "rgcn", "rgcn_weights": "block", "rgcn_blocks": 3}, "must divide dim=8"),
        ({"fusion": "both", "shared_negatives": False}, "needs a memory"),
        ({"encoder": "memory", "fusion": "both"}, "queries cannot share"),
        ({"negatives": 0, "shared_negatives": False}, "which every query shares"),
        ({"neighbour_negative": 1, "shared_negatives": False}, "adds to the shared negatives"),
        ({"encoder": "memory", "memory": "words", "tie_memory": True}, "no entity vectors"),
        ({"negatives": 0, "shard_table": True}, "defeats shard_table"),
        ({"latent": "none", "flow_layers": 2}, "latent=none leaves nothing"),
    ],
)
def test_a_combination_that_cannot_work_is_refused_before_training(changes, message, tmp_path):
    with pytest.raises(KgjaxError, match=message):
        kgjax.train(graph(), settings(**changes), workdir=tmp_path / "run")
    assert not list(tmp_path.iterdir())


class Projected(Decoder):
    @nn.compact
    def query(self, entities, relations, context):
        return nn.Dense(self.config.dim)(entities * relations)


def test_a_decoder_from_outside_the_package_trains_and_reloads(monkeypatch, tmp_path):
    monkeypatch.setitem(DECODERS, "projected", Projected)
    seen = []
    config = settings(decoder="projected", negatives=0, epochs=10)
    model = kgjax.train(graph(), config, workdir=tmp_path, progress=seen.append)
    losses = [event.row["loss"] for event in seen if isinstance(event, events.EpochEnded)]
    assert losses[-1] < 0.9 * losses[0]
    assert_close(model_scores(kgjax.load_model(tmp_path)), model_scores(model), 0)
