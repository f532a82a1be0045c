import flax.linen as nn
import jax
import numpy as np
import pytest

import kgjax
from kgjax import encoders, events
from kgjax.decoders import DECODERS
from kgjax.decoders.base import Decoder
from kgjax.errors import KgjaxError
from kgjax.step_context import dropout
from kgjax.training.step import traced_settings
from tests.support import assert_close, graph, model_scores, set_up, settings, weights_of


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


class Encoder(encoders.Encoder):
    """It has the name of its base class."""

    def __call__(self, embeddings, edges, context):
        return dropout(2 * embeddings, context, self.config.encoder_dropout, "mine")


def test_an_encoder_of_any_name_is_used_in_scoring(monkeypatch):
    monkeypatch.setitem(encoders.ENCODERS, "mine", Encoder)
    setup = set_up(graph(), settings(encoder="mine"))
    weights = weights_of(setup.init())
    vectors = setup.scorer(weights).members[0].vectors
    assert_close(vectors.entity.vector, 2 * weights.entity.vector, 0)
    assert not any(encoders.ENCODERS[name].encodes() for name in ("lookup", "memory", "cbow"))


def test_a_part_reads_its_own_runs_value_of_a_setting_that_is_vmapped(monkeypatch):
    monkeypatch.setitem(encoders.ENCODERS, "mine", Encoder)
    runs = [settings(encoder="mine", encoder_dropout=rate) for rate in (0.0, 0.5)]

    def losses(*runs):
        setup = set_up(graph(), *runs)
        state, step = setup.init(), jax.jit(setup.step)
        states = [state._replace(traced=traced_settings(setup.plan, run)) for run in runs]
        return [step(x)[1]["loss"] for x in states]

    together = losses(*runs)
    assert_close(together[0], losses(runs[0])[0])
    assert not np.isclose(*together)


@pytest.mark.parametrize("members", [{"uses_memory": True}, {"fuse": lambda self, *inputs: None}])
def test_an_encoder_with_half_of_a_memory_is_refused(members, monkeypatch):
    with pytest.raises(KgjaxError, match="Half has only one of"):
        monkeypatch.setitem(encoders.ENCODERS, "half", type("Half", (encoders.Encoder,), members))


def test_a_decoder_without_a_query_is_refused(monkeypatch):
    with pytest.raises(KgjaxError, match="Empty has no query"):
        monkeypatch.setitem(DECODERS, "empty", type("Empty", (Decoder,), {}))
