"""Every remedy that a refusal of settings offers, followed as a user would type it."""

import itertools

import pytest

from experiments.cli.setting_flags import parse
from kgjax.config import Config
from kgjax.errors import KgjaxError
from kgjax.model.network import Sizes
from kgjax.presets import TRAINED
from kgjax.training import out_of_memory
from kgjax.training.plan import make_plan

CHOICES = [
    {"fusion": "both"},
    {"shared_negatives": False},
    {"shared_negatives": True},
    {"negatives": 0},
    {"source_negative": True},
    {"neighbour_negative": 1},
    {"shard_table": True},
    {"encoder": "lookup"},
    {"encoder": "rgcn", "rgcn_weights": "block", "rgcn_blocks": 6},
    {"memory": "words", "tie_memory": True},
    {"latent": "none", "flow_layers": 1, "latent_relations": True},
    {"relation_weight": 0.1},
    {"dim": 13},
    {"dim": 2},
    {"epochs": 2**30},
]


def refusal(given):
    """The cause and the remedies, or None if the settings are accepted."""
    try:
        config = Config(**given)
        make_plan([config], Sizes(1000, 5), 10_000)
    except KgjaxError as error:
        cause, offered = str(error).removesuffix(".").split(": set ")
        remedies = [[x.split("=") for x in y.split(" and ")] for y in offered.split(", or else ")]
        return cause, [{name: parse(name, text) for name, text in remedy} for remedy in remedies]
    return None


def follow(given, causes=()):
    """Takes every remedy until the settings are accepted, and returns the most steps needed."""
    if (found := refusal(given)) is None:
        return 0
    cause, remedies = found
    assert cause not in causes, given
    return 1 + max(follow(given | remedy, (*causes, cause)) for remedy in remedies)


@pytest.mark.parametrize("preset", TRAINED)
def test_remedies_lead_to_settings_that_work_and_never_back(preset):
    pairs = itertools.combinations_with_replacement(CHOICES, 2)
    steps = [follow({"model": preset} | first | second) for first, second in pairs]
    assert 1 <= max(steps) <= 3


def test_one_remedy_settles_all_that_concerns_the_kind_of_negatives():
    subsets = (x for size in range(7) for x in itertools.combinations(CHOICES[:6], size))
    given = [{name: x for choice in subset for name, x in choice.items()} for subset in subsets]
    assert max(follow({"model": "nkge_transe"} | x) for x in given) == 1


def test_running_out_of_memory_offers_no_flag_that_is_refused_or_takes_more():
    assert "--shard_table" in out_of_memory.remedies(Config())
    assert "--shard_table" not in out_of_memory.remedies(Config(negatives=0))
    assert "fewer --negatives" not in out_of_memory.remedies(Config(negatives=1))
