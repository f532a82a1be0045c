"""Parts: the classes that declare settings, and the registries from which a run chooses some."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform, override

from kgjax.core.settings import Setting, setting
from kgjax.errors import KgjaxError

if TYPE_CHECKING:
    from kgjax.config import Config

# Every setting that a part has declared so far, and that part.
SETTINGS: dict[str, Setting] = {}
OWNERS: dict[str, type[Part]] = {}
# `Config`'s own members, which would hide a setting of the same name.
_TAKEN = """
    given identity replace unchecked excusing to_dict from_stored changes_to traced parts reads
    unregistered require_parts code_digests changed_parts
"""


@dataclass_transform(kw_only_default=True)
class Part:
    """A piece of a run, built from the few settings that it uses, which are its fields.

    A field made by `setting(...)` declares a new setting. A field with no default, such as
    `dim: int`, takes the value of the setting with that name, which another part has declared.
    """

    # The method that a kind of part declares, and that each part of that kind must override.
    required_method: ClassVar[str] = ""

    @override
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__dataclass_fields__" not in vars(cls):  # Flax makes its modules dataclasses itself.
            dataclasses.dataclass(frozen=True, kw_only=True)(cls)
        for field in _fields(cls):
            if "setting" in field.metadata and field.name in cls.__annotations__:
                _declare(cls, field.name, field.metadata["setting"])

    @classmethod
    def of(cls, config: Config, traced: Mapping[str, Any] | None = None, /, **others: Any) -> Self:
        """The part with `config`'s values or, inside a step, one run's `traced` values.

        Those of `others`, such as `num_entities`, for which it has a field are given to it too.
        """
        values = {name: (traced or {}).get(name, getattr(config, name)) for name in cls.settings()}
        for field in _fields(cls):
            if field.name in others:
                values[field.name] = others[field.name]
            elif field.name not in values and not _has_default(field):
                raise KgjaxError(
                    f"{cls.__name__}.{field.name} has no value: give it a default, or declare it "
                    'as a setting with `= kgjax.setting(DEFAULT, "Its help.")`.'
                )
        return cls(**values)

    @classmethod
    def settings(cls) -> list[str]:
        """The names of the settings that it is built from."""
        return [
            field.name
            for field in _fields(cls)
            if "setting" in field.metadata or (field.name in SETTINGS and not _has_default(field))
        ]

    @classmethod
    def is_builtin(cls) -> bool:
        """Whether it comes with kgjax."""
        return cls.__module__.startswith("kgjax.")

    @classmethod
    def reads(cls, config: Config) -> list[str]:
        """Those of its settings that have an effect under `config`."""
        return [name for name in cls.settings() if not unmet_needs(name, config)]

    @classmethod
    def parts(cls, config: Config) -> list[type[Part]]:
        """The other parts that it brings into a run: by default, those that its settings name."""
        named = [(SETTINGS[name].registry, getattr(config, name)) for name in cls.settings()]
        return [registry[name] for registry, name in named if registry and name in registry]

    @classmethod
    def check(cls, config: Config) -> None:
        """Raises a KgjaxError for settings that this part cannot work with."""

    @classmethod
    def check_contract(cls) -> None:
        """Raises a KgjaxError if the class lacks something that its kind of part must have."""
        if sum(cls.required_method in vars(base) for base in cls.__mro__) == 1:
            raise KgjaxError(f"{cls.__name__} has no {cls.required_method} method: give it one.")

    @classmethod
    def implied(cls, given: Mapping[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
        """What the `given` settings mean for others, above the `base` values that they change."""
        return {}

    @classmethod
    def automatic(cls, config: Config, num_entities: int, num_triples: int) -> dict[str, Any]:
        """Values for those of its settings that `config` leaves to be chosen by graph size."""
        return {}

    @classmethod
    def ways_to_save_memory(cls, config: Config) -> list[str]:
        """Changes of flags, such as "a lower --dim", for a run that does not fit in memory."""
        return []


def _fields(part: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(part)


def _has_default(field: dataclasses.Field[Any]) -> bool:
    return any(x is not dataclasses.MISSING for x in (field.default, field.default_factory))


def _declare(part: type[Part], name: str, declared: Setting) -> None:
    if name in _TAKEN.split():
        raise KgjaxError(f"Config.{name} is taken: give {part.__name__}'s setting another name.")
    if type(declared.default) not in (bool, int, float, str, tuple):
        raise KgjaxError(f"The default of {name} must be a bool, an int, a float or a str.")
    if declared.traced and not isinstance(declared.default, float):
        raise KgjaxError(f"{name} is traced, so its default must be a float, such as 1.0.")
    declared.checked(f"The default of {name}", declared.default)
    owner = OWNERS.get(name, part)
    # A notebook's cell may define the same class again.
    is_redefined = owner.__qualname__ == part.__qualname__ and not owner.is_builtin()
    if owner is not part and not is_redefined:
        raise KgjaxError(
            f"{part.__name__} declares the setting {name}, which {owner.__name__} has declared "
            f"already. Give it another name or, to share that one, write only `{name}: "
            f"{type(SETTINGS[name].default).__name__}`."
        )
    SETTINGS[name], OWNERS[name] = declared, part


def unmet_needs(name: str, config: Config) -> dict[str, Any]:
    """Those of a setting's `needs` that `config` does not meet."""
    needs = SETTINGS[name].needs.items()
    return {other: wanted for other, wanted in needs if not _meets(getattr(config, other), wanted)}


def _meets(value: Any, wanted: Any) -> bool:
    if wanted is True:
        return bool(value)
    return bool(value == wanted) or (isinstance(wanted, tuple) and value in wanted)


class Registry[P: Part](dict[str, type[P]]):
    """The parts of one `kind`, by name. `registry[name] = part` makes it known to every run."""

    def __init__(self, kind: type[P], **builtin: type[P]) -> None:
        super().__init__(builtin)
        self.kind = kind

    @override
    def __setitem__(self, name: str, part: type[P]) -> None:
        if not (isinstance(part, type) and issubclass(part, self.kind)):
            raise KgjaxError(f"{name} must be a subclass of {self.kind.__name__}, not {part!r}.")
        part.check_contract()
        super().__setitem__(name, part)

    def choice(self, default: str, help: str) -> Any:
        """Declares the setting that names one of these parts."""
        return setting(default, help, registry=self)
