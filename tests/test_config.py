import copy
import json
import pickle

import numpy as np
import pytest

from kgjax.config import Config, refuse_unread
from kgjax.core.parts import SETTINGS
from kgjax.errors import KgjaxError
from kgjax.presets import PRESETS, TRAINED


def test_a_given_setting_beats_the_preset_which_beats_the_default(monkeypatch):
    default = SETTINGS["dim"].default
    monkeypatch.setitem(PRESETS, "transe", {"dim": default + 2})
    assert Config(model="transe").dim == default + 2
    assert Config(model="transe", dim=default).dim == default
    assert Config(model="transe").hops == SETTINGS["hops"].default


def test_a_setting_that_a_stored_config_lacks_takes_its_default_not_the_presets(monkeypatch):
    stored = Config(model="conve", dim=32, passthrough=False).to_dict()
    monkeypatch.setitem(PRESETS, "conve", {**PRESETS["conve"], "passthrough": True})
    older = {name: value for name, value in stored.items() if name != "passthrough"}
    assert Config.from_stored(older).to_dict() == stored


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_valid_and_survives_json(preset):
    config = Config(model=preset)
    assert PRESETS[preset].keys() <= SETTINGS.keys()
    assert Config(**json.loads(json.dumps(config.to_dict()))) == config
    assert hash(config.replace()) == hash(config)


@pytest.mark.parametrize("preset", TRAINED)
def test_any_preset_takes_another_decoder_encoder_or_latent(preset):
    for changes in [
        *({"decoder": x} for x in ("distmult", "complex", "transe", "rotate", "conve")),
        *({"encoder": x} for x in ("lookup", "rgcn", "compgcn", "memory", "cbow")),
        {"latent": "none"},
        {"flow_layers": 2},
    ]:
        config = Config(model=preset, **changes)
        assert changes.items() <= config.to_dict().items()
        assert Config(model=preset).replace(**changes) == config


def test_a_flow_implies_a_latent_and_no_latent_drops_the_flow():
    assert Config(model="distmult", flow_layers=1).latent == "gaussian"
    plain = Config(model="gcn_gmvae_iaf", latent="none")
    assert (plain.flow_layers, plain.mixture_components, plain.latent_relations) == (0, 1, False)


@pytest.mark.parametrize(
    "given, message",
    [
        ({"model": "compelx"}, "Did you mean 'complex'"),
        ({"norm": 3}, "Choose from: 1, 2"),
        ({"dim": 0}, "dim must be at least 1"),
        ({"dim": 8.5}, "dim must be a whole number"),
        ({"dim": True}, "dim must be a whole number"),
        ({"dim": "8"}, "dim must be a whole number"),
        ({"residual": "false"}, "residual must be true or false"),
        ({"learning_rate": float("nan")}, "learning_rate must be a finite"),
        ({"learning_rate": 0}, "learning_rate must be above 0"),
        ({"dropout": 1}, "dropout must be below 1"),
        ({"epochs": -1}, "epochs must be at least 0"),
        ({"seeds": ()}, "one or more different"),
        ({"seeds": (1, 1)}, "one or more different"),
        ({"seeds": (2**32,)}, "seeds must be below"),
    ],
)
def test_a_bad_value_is_named(given, message):
    with pytest.raises(KgjaxError, match=message):
        Config(**given)


def test_values_take_the_type_of_their_setting():
    config = Config(dim=np.int64(8), n3=1, seeds=np.arange(2))
    assert json.dumps([config.dim, config.n3, config.seeds]) == "[8, 1.0, [0, 1]]"
    assert Config(seeds=3).seeds == (3,)


def test_settings_change_only_by_replace_which_checks_them():
    with pytest.raises(AttributeError, match="cannot be changed"):
        Config().dim = 8
    with pytest.raises(KgjaxError, match="Did you mean 'epochs'"):
        Config().replace(epoch=3)
    with pytest.raises(KgjaxError, match="cannot change the preset"):
        Config(model="transe").replace(model="rotate")


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: Config(epoch=3), "Unknown setting 'epoch'. Did you mean 'epochs'"),
        (lambda: Config(seed=3), "Did you mean 'seeds'"),
        (lambda: copy.replace(Config(), epoch=3), "Did you mean 'epochs'"),
        (lambda: Config("transe"), "given by name, and 'transe' has none"),
        (lambda: Config({"dim": 8}), "before a dict"),
        (lambda: Config().replace({"dim": 8}), "before a dict"),
    ],
)
def test_an_argument_that_is_no_setting_is_named(call, message):
    with pytest.raises(KgjaxError, match=message):
        call()


def test_a_config_can_be_pickled():
    assert pickle.loads(pickle.dumps(Config(dim=8))) == Config(dim=8)


@pytest.mark.parametrize("preset", ["auto", "transe", "nkge_transe", "nkge_conve"])
def test_fusing_both_ends_implies_a_memory_and_a_few_negatives_for_each_query(preset):
    config = Config(model=preset, fusion="both")
    assert (config.encoder, config.shared_negatives, config.negatives) == ("memory", False, 4)
    assert Config(model=preset).replace(fusion="both") == config


def test_what_is_implied_never_replaces_a_choice_that_works():
    assert Config(fusion="both", negatives=9).negatives == 9
    chosen = Config(encoder="cbow", shared_negatives=False, negatives=2)
    assert chosen.replace(fusion="both").to_dict() == chosen.to_dict() | {"fusion": "both"}


def test_a_memory_of_words_implies_that_it_is_not_tied():
    assert not Config(tie_memory=True).replace(memory="words").tie_memory


@pytest.mark.parametrize(
    "given, reason",
    [
        ({"model": "complex", "hops": 3}, "only with encoder=memory"),
        ({"model": "transe", "edge_dropout": 0.1}, "only with encoder=rgcn or encoder=compgcn"),
        ({"model": "rgcn", "rgcn_blocks": 4}, "only with rgcn_weights=block"),
        ({"model": "complex", "rgcn_bases": 4}, "encoder=rgcn, and rgcn_weights=basis"),
        ({"model": "gcn_vae", "flow_hidden": 4}, "only with flow_layers above 0"),
        ({"model": "rgcn", "kl_weight": 1.0}, "only with latent=gaussian"),
        ({"model": "complex", "hidden_dropout": 0.1}, "only with decoder=conve"),
        ({"model": "complex", "objective": "bce", "margin": 1}, "objective=margin"),
        ({"model": "complex", "negatives": 0, "negative_power": 1}, "negatives above 0"),
        ({"encoder": "cbow", "memory": "words", "matching": "words"}, "both or memory=semantic"),
        ({"model": "gcn_vae", "kl_weight": 0, "kl_warmup": 0.1}, "kl_weight above 0"),
        ({"model": "transe", "penalty_cap": 0.1}, "no part of this run reads it"),
        ({"epochs": 3, "steps": 7}, "only with epochs=0"),
        ({"rerank": False, "shortlist": 7}, "only with rerank=true"),
        ({"model": "complex", "network_learning_rate": 0.1}, "no weights besides"),
    ],
)
def test_a_changed_setting_that_nothing_reads_is_refused_by_name(given, reason):
    with pytest.raises(KgjaxError, match=f"^{list(given)[-1]}=.* no effect.*{reason}"):
        refuse_unread([Config(**given)])


def test_a_setting_is_not_refused_if_it_is_unchanged_stored_or_read_by_some_run():
    unread, read = Config(model="complex", hops=3), Config(model="nkge_transe", hops=3)
    accepted = [
        [Config(**Config(model="conve").to_dict())],
        [Config.from_stored(unread.to_dict())],
        [unread, read],
        [unread.replace(encoder="memory")],
        [read.replace(encoder="lookup")],
        [Config(model="transe", objective="bce", margin=1)],
        [Config(model="conve", network_learning_rate=0.1)],
    ]
    assert [refuse_unread(configs) for configs in accepted] == [None] * len(accepted)
    with pytest.raises(KgjaxError, match="hops=4"):
        refuse_unread([read.replace(encoder="lookup").replace(hops=4)])


@pytest.mark.parametrize("preset", TRAINED)
def test_a_preset_has_no_setting_that_its_model_does_not_read(preset):
    assert PRESETS[preset].keys() <= Config(model=preset).reads()


def test_a_stored_setting_that_no_part_declares_is_refused():
    with pytest.raises(KgjaxError, match="Unknown setting 'from_the_future'"):
        Config.from_stored(Config().to_dict() | {"from_the_future": 1})
