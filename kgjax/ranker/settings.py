"""The ranker's settings. They stand apart from its code, since Numba is slow to import."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, override

from kgjax.core.parts import Part
from kgjax.core.settings import listed, setting, unknown
from kgjax.paths import LONGEST_PATH
from kgjax.presets import INSTANT, PRESETS
from kgjax.ranker.features import FEATURE_GROUPS

if TYPE_CHECKING:
    from kgjax.config import Config

_RERANKS = {"rerank": True}
_OF_COUNTING = "shortlist", "path_length", "path_rules"


class Reranking(Part):
    """Whether a model has a ranker, and how that is fitted. Explanations use the paths too."""

    model: str
    rerank: bool = setting(
        False,
        "Re-order each query's best candidates by path evidence. "
        "Giving shortlist or a rerank_ setting implies it.",
    )
    rerank_if_better: bool = setting(
        False,
        "Drop the re-ranker if it does not help on 50 or more validation triples that it was not "
        "fitted on.",
        needs=_RERANKS,
    )
    rerank_with: str = setting(
        "",
        "Presets to train beside the model, whose scores the re-ranker sees too: A,B.",
        needs=_RERANKS,
    )
    rerank_without: str = setting(
        "",
        f"Groups of features that the re-ranker does not see, from: {', '.join(FEATURE_GROUPS)}.",
        needs=_RERANKS,
    )
    rerank_folds: int = setting(
        -1,
        "Folds of the training triples that also fit the re-ranker; each trains the models again. "
        "-1 chooses up to 4 by the size of validation.",
        minimum=-1,
        below=33,
        needs=_RERANKS,
    )
    rerank_width: int = setting(
        64,
        "Hidden units in the re-ranker's first layer. Under 64, it is not pretrained.",
        minimum=1,
        needs=_RERANKS,
    )
    rerank_epochs: int = setting(
        5, "Passes over the re-ranker's shortlists.", minimum=1, needs=_RERANKS
    )
    shortlist: int = setting(
        100, "Candidates that are re-ranked, per query.", minimum=2, below=1025, needs=_RERANKS
    )
    path_length: int = setting(4, "Most steps in a path.", minimum=1, below=LONGEST_PATH + 1)
    path_rules: int = setting(
        150, "Most path rules per relation and direction.", minimum=1, below=10_001
    )

    @property
    def is_instant(self) -> bool:
        """Whether the ranker is the pretrained one, with no embedding model and no fitting."""
        return self.model == INSTANT

    @property
    def hidden_groups(self) -> list[str]:
        """Those of `rerank_without`."""
        return listed(self.rerank_without)

    @classmethod
    @override
    def reads(cls, config: Config) -> list[str]:
        return list(_OF_COUNTING) if config.model == INSTANT else super().reads(config)

    @classmethod
    @override
    def implied(cls, given: Mapping[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
        return _RERANKS if any(name.startswith(("rerank_", "shortlist")) for name in given) else {}

    @classmethod
    @override
    def check(cls, config: Config) -> None:
        plain = [name for name, preset in PRESETS.items() if not preset.get("rerank")]
        for name, choices in (("rerank_with", plain), ("rerank_without", FEATURE_GROUPS)):
            for item in listed(getattr(config, name)):
                if item not in choices:
                    raise unknown(name, item, choices)

    @classmethod
    @override
    def ways_to_save_memory(cls, config: Config) -> list[str]:
        if not config.rerank:
            return []
        return [
            "a shorter --shortlist",
            *(["fewer --rerank_folds"] if config.rerank_folds and config.model != INSTANT else []),
        ]


# Those that `add_reranker` takes.
RERANKING = tuple(name for name in Reranking.settings() if name not in ("model", "rerank"))
