"""The arms of an ablation: every combination of the varied values, with all else equal."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, override

from kgjax.config import Config
from kgjax.core.parts import SETTINGS
from kgjax.core.settings import unknown
from kgjax.errors import KgjaxError


@dataclasses.dataclass(frozen=True)
class Arm:
    """The varied settings' `values`, and the whole `config` that they give."""

    values: dict[str, Any]
    config: Config

    @override
    def __str__(self) -> str:
        return label(self.values)


def label(values: Mapping[str, Any]) -> str:
    """`flow_layers=3, residual=true`."""
    return ", ".join(
        f"{name}={str(x).lower() if isinstance(x, bool) else x}" for name, x in values.items()
    )


def make_arms(settings: Mapping[str, Any], vary: Mapping[str, Iterable[Any]]) -> list[Arm]:
    """The grid, in which the last varied setting changes fastest.

    `settings` are those that the user gave; each arm takes the rest from its own preset.
    """
    for name in (*settings, *vary):
        if name not in SETTINGS:
            raise unknown("setting", name, SETTINGS)
    if not vary:
        raise KgjaxError("An ablation needs a setting to vary, and two or more values for it.")
    axes = [_axis(name, values) for name, values in vary.items()]
    grid = [dict(zip(vary, values, strict=True)) for values in itertools.product(*axes)]
    arms = [_arm(settings, values) for values in grid]
    if "model" in vary:
        _refuse_equal_presets(arms)
    elif "latent" not in vary:
        arms = _hold_equal(settings, arms)
    return arms


def differing(configs: Sequence[Config]) -> list[str]:
    """The settings that are not the same in all of `configs`."""
    return [name for name in SETTINGS if len({getattr(config, name) for config in configs}) > 1]


def _axis(name: str, values: Iterable[Any]) -> list[Any]:
    if name == "seeds":
        raise KgjaxError("Every arm has the same seeds, so they cannot vary: list them in seeds.")
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    checked = [SETTINGS[name].checked(name, x) for x in (values if is_list else [values])]
    if len(set(checked)) < max(2, len(checked)):
        raise KgjaxError(f"To vary {name}, list two or more different values, not {checked}.")
    return checked


def _arm(settings: Mapping[str, Any], values: dict[str, Any]) -> Arm:
    try:
        config = Config(**{**settings, **values})
        config.require_parts()
    except KgjaxError as error:
        raise KgjaxError(f"In the arm {label(values)}: {error}") from None
    return Arm(values, config)


def _hold_equal(settings: Mapping[str, Any], arms: list[Arm]) -> list[Arm]:
    """Gives all arms what one of them implies: flow_layers=0,3 compares two Gaussian latents."""
    for name in differing([arm.config for arm in arms]):
        if name in arms[0].values:
            continue
        usual = getattr(Config(model=arms[0].config.model), name)
        values = dict.fromkeys(getattr(arm.config, name) for arm in arms)
        for value in sorted(values, key=lambda x: x == usual):
            try:
                arms = [_arm({**settings, name: value}, arm.values) for arm in arms]
            except KgjaxError:
                continue
            settings = {**settings, name: value}
            break
    return arms


def _refuse_equal_presets(arms: list[Arm]) -> None:
    for first, second in itertools.combinations(arms, 2):
        if differing([first.config, second.config]) == ["model"]:
            raise KgjaxError(
                f"The arms {first} and {second} are the same model, because the settings given "
                "override all that their presets differ in: give fewer settings."
            )
