import pytest

from kgjax.config import Config
from kgjax.errors import KgjaxError
from kgjax.runs.grid import differing, make_arms


def test_the_grid_varies_nothing_else():
    arms = make_arms({"dim": 6, "seeds": (1, 2)}, {"dim": [4, 8], "l2": [0, 0.5]})
    assert [(x.config.dim, x.config.l2) for x in arms] == [(4, 0), (4, 0.5), (8, 0), (8, 0.5)]
    assert differing([arm.config for arm in arms]) == ["dim", "l2"]


@pytest.mark.parametrize(
    "vary", [{"flow_layers": [0, 3]}, {"decoder": ["complex", "conve"]}], ids=str
)
def test_what_one_arm_implies_holds_for_all(vary):
    arms = make_arms({"model": "complex"}, vary)
    assert differing([arm.config for arm in arms]) == list(vary)


@pytest.mark.parametrize("fusion", [["query", "both"], ["both", "query"]], ids=str)
def test_arms_that_vary_fusion_all_draw_the_few_negatives_that_it_implies(fusion):
    configs = [arm.config for arm in make_arms({"model": "transe"}, {"fusion": fusion})]
    assert differing(configs) == ["fusion"]
    assert (configs[0].encoder, configs[0].negatives) == ("memory", 4)


def test_each_model_has_its_preset_under_what_was_given():
    arms = make_arms({"dim": 6}, {"model": ["transe", "rgcn"], "l2": [0, 1]})
    expected = [Config(model=x, dim=6, l2=l2) for x in ("transe", "rgcn") for l2 in (0, 1)]
    assert [arm.config for arm in arms] == expected


@pytest.mark.parametrize(
    ("settings", "vary", "message"),
    [
        ({}, {}, "a setting to vary"),
        ({}, {"l2": [0, 0.0]}, "two or more different"),
        ({}, {"model": "transe"}, "two or more different"),
        ({"dimm": 4}, {"l2": [0, 1]}, "Did you mean 'dim'"),
        ({}, {"decoder": ["complex", "tucker"]}, "In the arm decoder=tucker"),
        (Config().to_dict(), {"model": ["transe", "rgcn"]}, "the same model"),
    ],
)
def test_refusals(settings, vary, message):
    with pytest.raises(KgjaxError, match=message):
        make_arms(settings, vary)
