"""`Config`: the settings of all the parts of a run, in one flat namespace."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, override

import jax

from kgjax.core import code
from kgjax.core.parts import OWNERS, SETTINGS, Part, unmet_needs
from kgjax.core.settings import in_words, setting, unknown
from kgjax.errors import KgjaxError
from kgjax.model import transfer
from kgjax.model.network import Architecture, Network, Sizes
from kgjax.presets import INSTANT, PRESETS
from kgjax.ranker.settings import Reranking
from kgjax.training.batches import Batching
from kgjax.training.loss import Loss
from kgjax.training.optimizers import Optimization
from kgjax.training.settings import Execution, Schedule


class Preset(Part):
    """The named model whose settings stand in for those that are not given."""

    model: str = setting("auto", "The preset to start from.", choices=tuple(PRESETS))


# Every run has these parts, and they bring in the others.
ROOTS = (Preset, Architecture, Batching, Loss, Optimization, Schedule, Execution, Reranking)


class Config:
    """Immutable settings. One that is not given comes from the `model` preset, or its default.

    Attributes:
      given: the settings that were given, by name.
      identity: an object that no other `Config` has, not even an equal one.
    """

    given: Mapping[str, Any]
    identity: object
    _values: dict[str, Any]
    _excused: frozenset[str]

    def __init__(self, *unnamed: Any, **given: Any) -> None:
        given = _checked(unnamed, given)
        vars(self).update(given=given, _values=_defaults(given.get("model")), _excused=frozenset())
        vars(self)["identity"] = object()
        self._apply(given)

    def _apply(self, changes: dict[str, Any]) -> None:
        implied: dict[str, Any] = {}
        for part in dict.fromkeys(OWNERS.values()):
            implied |= part.implied(changes, self._values)
        self._values.update(implied | changes)
        for part in self.parts():
            part.check(self)

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_values", ()):
            return self._values[name]
        if name in SETTINGS:  # Its part was defined after this was made.
            return SETTINGS[name].default
        raise AttributeError(f"There is no setting {name!r}.")

    @override
    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A Config cannot be changed: use config.replace({name}=...).")

    @override
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and self.to_dict() == other.to_dict()

    @override
    def __hash__(self) -> int:
        return hash(tuple(self.to_dict().items()))

    @override
    def __repr__(self) -> str:
        usual = _defaults(self.model)
        changed = {name: x for name, x in self.to_dict().items() if x != usual.get(name)}
        settings = {"model": self.model} | changed
        return f"Config({', '.join(f'{name}={value!r}' for name, value in settings.items())})"

    def replace(self, *unnamed: Any, **changes: Any) -> Config:
        """These settings with `changes`. To start from another preset, make a new `Config`."""
        changes = _checked(unnamed, changes)
        if changes.get("model", self.model) != self.model:
            raise KgjaxError("replace() cannot change the preset: use Config(model=...).")
        # Switching a part off need not undo the settings that were given for it.
        config = self.unchecked()
        excused = (self._excused | (self.given.keys() & self.reads())) - changes.keys()
        vars(config).update(given={**self.given, **changes}, _excused=excused)
        config._apply(changes)
        return config

    __replace__ = replace

    def unchecked(self, **values: Any) -> Config:
        """A copy with values that kgjax has chosen, which may be traced. They imply nothing."""
        config = copy.copy(self)
        vars(config).update(_values=self._values | values, identity=object())
        return config

    def excusing(self, names: Iterable[str]) -> Config:
        """A copy in which `refuse_unread` overlooks these settings."""
        config = self.unchecked()
        vars(config)["_excused"] = self._excused | set(names)
        return config

    def to_dict(self) -> dict[str, Any]:
        """The values of the built-in settings, and of any others that this run's parts use."""
        names = self.reads() | {name for part in self.parts() for name in part.settings()}
        names |= {name for name, part in OWNERS.items() if part.is_builtin()}
        names |= self._values.keys() - SETTINGS.keys()
        return {name: getattr(self, name) for name in ("model", *sorted(names))}

    @classmethod
    def from_stored(cls, values: Mapping[str, Any]) -> Config:
        """The inverse of `to_dict`, with nothing `given`.

        A setting that was added since takes its default, whatever the preset now says, so that what
        was stored keeps its meaning. One that a user's part has lost, or whose part is not
        registered, is kept too.
        """
        known = {name: x for name, x in values.items() if name in SETTINGS}
        config = cls(**{name: declared.default for name, declared in SETTINGS.items()} | known)
        vars(config)["given"] = {}
        others = {name: x for name, x in values.items() if name not in SETTINGS}
        if others and not config.unregistered() and all(x.is_builtin() for x in config.parts()):
            raise unknown("setting", next(iter(others)), SETTINGS)
        return config.unchecked(**others)

    def changes_to(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `values` that differ from these settings."""
        return {name: value for name, value in values.items() if getattr(self, name) != value}

    def traced(self) -> dict[str, Any]:
        """The values of the traced settings."""
        values = self.to_dict().items()
        return {name: x for name, x in values if name in SETTINGS and SETTINGS[name].traced}

    def parts(self, roots: Sequence[type[Part]] = ROOTS) -> list[type[Part]]:
        """The parts of a run with these settings: `roots`, and those that they bring in."""
        if self.model == INSTANT:
            roots = [root for root in roots if root in (Preset, Reranking)]
        found = (part for root in roots for part in (root, *self.parts(root.parts(self))))
        return list(dict.fromkeys(found))

    def reads(self) -> set[str]:
        """The settings that have an effect."""
        return {name for part in self.parts() for name in part.reads(self)}

    def unregistered(self, roots: Sequence[type[Part]] = ROOTS) -> list[str]:
        """The settings that name a part which is not registered."""
        named = (
            (name, SETTINGS[name].registry) for x in self.parts(roots) for name in x.settings()
        )
        return [
            name for name, registry in named if registry and getattr(self, name) not in registry
        ]

    def require_parts(self, roots: Sequence[type[Part]] = ROOTS) -> None:
        """Refuses a part that is not registered, or that cannot work with these settings."""
        for name in self.unregistered(roots):
            raise KgjaxError(
                f"{unknown(name, getattr(self, name), SETTINGS[name].registry or ())} For a part "
                "of your own, give its file as --import=FILE or, in Python, register it first."
            )
        for part in self.parts(roots):
            part.check(self)

    def code_digests(self, roots: Sequence[type[Part]] = ROOTS) -> dict[str, str]:
        """A digest of the code of each of the user's parts, by a name such as `encoder=mine`."""
        digests = {}
        for name in (name for root in roots for name in root.settings()):
            part = (SETTINGS[name].registry or {}).get(getattr(self, name))
            if part is not None and not part.is_builtin():
                digests[f"{name}={getattr(self, name)}"] = code.digest(part)
        return digests

    def changed_parts(
        self, earlier: Mapping[str, str], roots: Sequence[type[Part]] = ROOTS
    ) -> list[str]:
        """The user's parts whose code has changed since `code_digests` gave `earlier`."""
        now = self.code_digests(roots)
        return [name for name in now if code.has_changed(earlier.get(name, now[name]), now[name])]


def _checked(unnamed: tuple[Any, ...], given: dict[str, Any]) -> dict[str, Any]:
    if unnamed:
        raise KgjaxError(
            f"Settings are given by name, and {unnamed[0]!r} has none: write, for example, "
            'model="transe" or epochs=3, or put ** before a dict.'
        )
    for name in given:
        if name not in SETTINGS:
            raise unknown("setting", name, SETTINGS)
    return {name: SETTINGS[name].checked(name, value) for name, value in given.items()}


def _defaults(model: str | None) -> dict[str, Any]:
    values = {name: declared.default for name, declared in SETTINGS.items()}
    values["model"] = model or values["model"]
    return values | PRESETS[values["model"]]


def refuse_unread(configs: Sequence[Config]) -> None:
    """Refuses a setting that the user changed, and that none of these runs would read."""
    for config in configs:
        config.require_parts()
    for config in configs:
        usual = _defaults(config.model)
        for name, value in config.given.items():
            is_changed = value != usual[name] and name not in config._excused
            if is_changed and not any(_is_read(name, run) for run in configs):
                raise KgjaxError(
                    f"{in_words({name: value})} would have no effect, since "
                    f"{_readers(name, config)}. Leave it out, or change that too."
                )


def _is_read(name: str, config: Config) -> bool:
    if name not in Optimization.of_network or config.model == INSTANT:
        return name in config.reads()
    weights = transfer.shapes(Network.of(config, Sizes(1, 1, 1)))
    return bool(jax.tree.leaves(weights.network))


def _readers(name: str, config: Config) -> str:
    """Under which other settings `name` would be read."""
    if config.model == INSTANT:
        return "model=instant has no embeddings, and neither trains nor fits anything"
    if name in Optimization.of_network:
        return "this encoder and decoder have no weights besides the embeddings"
    needs = unmet_needs(name, config)
    met = config.unchecked(**needs)
    wanted = [
        f"{other} above 0"
        if x is True and type(getattr(config, other)) is not bool
        else " or ".join(in_words({other: y}) for y in (x if isinstance(x, tuple) else [x]))
        for other, x in needs.items()
    ]
    if name not in met.reads():
        choices = [
            {other: choice}
            for other, declared in SETTINGS.items()
            for choice in declared.registry or ()
        ]
        readers = [in_words(x) for x in choices if name in met.unchecked(**x).reads()]
        if not readers:
            return "no part of this run reads it under the other settings"
        wanted.insert(0, " or ".join(readers))
    return f"it is read only with {', and '.join(wanted)}"
