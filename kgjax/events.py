"""What training tells its `progress` callback."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kgjax.config import Config


@dataclasses.dataclass(frozen=True)
class Note:
    """Something that the user should know."""

    text: str


@dataclasses.dataclass(frozen=True)
class Started:
    """Some runs are about to train together. `config` has every automatic choice filled in."""

    config: Config
    seeds: tuple[int, ...]
    parameters: int
    devices: int
    step: int
    total_steps: int


@dataclasses.dataclass(frozen=True)
class Stepped:
    """A dispatch has ended. `loss` is its mean over steps and runs; the rate is per run."""

    step: int
    total_steps: int
    epoch: int
    loss: float
    triples_per_second: float
    seconds_left: float


@dataclasses.dataclass(frozen=True)
class EpochEnded:
    """One row of a run's history.

    It has `seed`, `epoch`, `step`, `seconds`, `loss` and whatever the parts log, such as a latent's
    `kl`. An epoch that validates adds `valid_mrr`, and a latent's `posterior_scale`,
    `components_used` and `flow_shift`.
    """

    row: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Trained:
    """The steps are over. Re-ranking, calibration and evaluation may follow."""


type Event = Note | Started | Stepped | EpochEnded | Trained
type Progress = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The default callback."""
