"""The best answers to queries."""

import dataclasses
import numbers
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kgjax.answers.known import known_to_calibration, never_offered, untrained
from kgjax.core.pairs import places
from kgjax.core.settings import Setting
from kgjax.errors import KgjaxError
from kgjax.evaluation.candidates import Candidates, sweep
from kgjax.graph.answers import KnownAnswers
from kgjax.graph.graph import Graph
from kgjax.graph.queries import Queries
from kgjax.graph.vocabulary import Labels, Vocabulary

if TYPE_CHECKING:
    from kgjax.answers.model import Model

_DEFAULT_TOP = 10


def check_share(name: str, value: float | None) -> None:
    """Refuses a `value` that is given and is not strictly between 0 and 1."""
    if value is not None and not (isinstance(value, numbers.Real) and 0 < value < 1):
        raise KgjaxError(f"{name} must lie between 0 and 1, such as 0.9, not {value!r}.")


@dataclasses.dataclass(frozen=True)
class Selection:
    """Which answers to return; see `Model.predict`."""

    top: int | None = None
    coverage: float | None = None
    include_known: bool = False
    candidates: Labels | None = None
    seen_only: bool = False

    def __post_init__(self) -> None:
        check_share("coverage", self.coverage)
        if self.top is not None:
            Setting(0, "", minimum=1, below=np.inf).checked("top", self.top)
            if self.coverage is not None:
                raise KgjaxError("coverage chooses how many answers there are: drop top.")

    @property
    def count(self) -> int:
        """`top`, or its default."""
        return int(self.top or _DEFAULT_TOP)

    def listed(self, vocabulary: Vocabulary) -> np.ndarray | None:
        """A mask of the `candidates`, if there is a list."""
        if self.candidates is None:
            return None
        mask = np.zeros(len(vocabulary), bool)
        mask[vocabulary.ids(self.candidates)] = True
        if not mask.any():
            raise KgjaxError("The list of candidates is empty.")
        return mask

    def limit(self, graph: Graph, queries: Queries) -> Queries:
        """The same queries, allowing only what `candidates` and `seen_only` do."""
        listed = self.listed(graph.entities)

        def seen(some: Queries) -> np.ndarray:
            mask = graph.roles.mask(some.relations)
            return mask if listed is None else mask & listed

        return queries._replace(allowed=seen if self.seen_only else listed)


class Answers(NamedTuple):
    """Flat answers, by query and then best first; ties go by id."""

    indices: np.ndarray  # of each one's query
    entities: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray  # NaN for a known fact, or without calibration


def best_answers(
    model: Model, queries: Queries, selection: Selection, known: KnownAnswers | None = None
) -> Answers:
    """The best of the candidates that the queries allow. Their mask changes no probability.

    The `known` answers are hidden: by default, those of every split. A query with an untrained part
    has the same probability for every candidate, and so has them all in its answer set.
    """
    calibration, coverage = model.calibration, selection.coverage
    if coverage is not None and calibration is None:
        raise KgjaxError(f"{model.uncalibrated} Without them, use top in place of coverage.")
    known, count = known or never_offered(model.data), min(selection.count, len(model.entities))
    is_untrained = untrained(model).in_queries(queries)

    def select(offered: Candidates) -> tuple[np.ndarray, ...]:
        pool, unmasked = offered.open_scores, offered.unmasked().hiding(known)
        if calibration is not None and coverage is not None:
            calibrated = known_to_calibration(model.data)
            least = calibration.queries.set_floors(unmasked, calibrated, coverage)
            least[is_untrained[offered.indices]] = np.finfo("f4").min
        elif offered is unmasked:  # The probabilities need these in order anyway.
            least = offered.score_at(offered.rows, np.array(count - 1))
        else:
            least = np.maximum(np.partition(pool, -count)[:, -count], np.finfo("f4").min)
        rows, entities = np.divmod(np.flatnonzero(pool >= least[:, None]), len(model.entities))
        order = np.lexsort((-pool[rows, entities], rows))
        if coverage is None:
            order = order[places(rows) < count]
        rows, entities = rows[order], entities[order]
        scores, probabilities = pool[rows, entities], np.full(len(rows), np.nan)
        if calibration is not None:
            fitted = np.exp(calibration.queries.log_probabilities(unmasked, rows, scores))
            even = 1 / np.maximum(unmasked.counts[rows], 1)
            probabilities = np.where(is_untrained[offered.indices[rows]], even, fitted)
            probabilities[np.isinf(unmasked.open_scores[rows, entities])] = np.nan
        return offered.indices[rows], entities, scores, probabilities

    if not len(queries.sources):
        return Answers(*np.zeros((2, 0), int), *np.zeros((2, 0)))
    hidden = None if selection.include_known else known
    return Answers(*sweep(model.scorer, queries, hidden, select))
