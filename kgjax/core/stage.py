"""The base of the parts that may have weights: encoders, latents and decoders."""

from typing import TYPE_CHECKING, Any, override

import flax.linen as nn

from kgjax.core import code
from kgjax.core.parts import SETTINGS, Part

if TYPE_CHECKING:
    from kgjax.config import Config


class Stage(Part, nn.Module, kw_only=True):
    """A part that is a Flax module.

    Attributes:
      dim: the numbers in each entity and relation vector.
      config: every setting of the run. Only a user's stage is given it.
    """

    dim: int
    config: Any = None

    @override
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options | {"kw_only": True})

    @classmethod
    @override
    def reads(cls, config: Config) -> list[str]:
        # A user's stage can also reach a setting through `self.config`, or by a dropout's name.
        named = [] if cls.is_builtin() else sorted(code.words(cls) & SETTINGS.keys())
        return super().reads(config) + named
