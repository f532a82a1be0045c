"""The best answers to queries."""

import dataclasses
import numbers
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kgjax.core.pairs import places
from kgjax.core.settings import Setting
from kgjax.errors import KgjaxError
from kgjax.evaluation.candidates import Block, in_query_order, sweep
from kgjax.graph.answers import KnownAnswers
from kgjax.graph.queries import from_queries
from kgjax.graph.vocabulary import Labels, Vocabulary

if TYPE_CHECKING:
    from kgjax.answers.model import Model

_DEFAULT_TOP = 10


def check_share(name: str, value: float | None) -> None:
    """Refuses a `value` that is given and is not strictly between 0 and 1."""
    if value is not None and not (isinstance(value, numbers.Real) and 0 < value < 1):
        raise KgjaxError(f"{name} must lie between 0 and 1, such as 0.9, not {value!r}.")


@dataclasses.dataclass(frozen=True)
class Choice:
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
        mask = np.zeros(len(vocabulary.labels), bool)
        mask[vocabulary.ids(self.candidates)] = True
        if not mask.any():
            raise KgjaxError("The list of candidates is empty.")
        return mask


class Answers(NamedTuple):
    """Flat answers, by query and then best first; ties go by id.

    Attributes:
      queries: the index of each one's query.
      entities, scores: the answers.
      chances: of being the missing answer; NaN for a known fact, or without calibration.
    """

    queries: np.ndarray
    entities: np.ndarray
    scores: np.ndarray
    chances: np.ndarray


def best_answers(
    model: Model, queries: np.ndarray, choice: Choice, known: KnownAnswers | None = None
) -> Answers:
    """Answers (n, 2) sources and relations, which may be inverses.

    The `known` answers are hidden: by default, those of every split. A query with an untrained part
    has the same chance for every candidate, and so has them all in its answer set.
    """
    calibration, num_entities = model.calibration, len(model.entities)
    if choice.coverage is not None and calibration is None:
        raise KgjaxError(f"{model.uncalibrated} Without them, use top in place of coverage.")
    listed = choice.listed(model.graph.entities)
    roles = model.graph.roles if choice.seen_only else None
    count = min(choice.count, num_entities)
    is_untrained = model.is_untrained(queries)

    def select(block: Block) -> tuple[np.ndarray, ...]:
        pool = block.scores if choice.include_known else block.open_scores
        if listed is not None:
            pool = np.where(listed, pool, -np.inf)
        if roles is not None:
            pool = np.where(roles.mask(queries[block.indices, 1]), pool, -np.inf)
        if calibration is not None and choice.coverage is not None:
            rivals = block.hiding(model.known_to_calibration, queries)
            least = calibration.queries.set_floors(block, rivals, choice.coverage)
            least[is_untrained[block.indices]] = np.finfo("f4").min
        elif pool is block.open_scores:
            least = block.score_at(block.rows, np.array(count - 1))
        else:
            least = np.maximum(np.partition(pool, -count)[:, -count], np.finfo("f4").min)
        rows, entities = np.divmod(np.flatnonzero(pool >= least[:, None]), num_entities)
        order = np.lexsort((-pool[rows, entities], rows))
        if choice.coverage is None:
            order = order[places(rows) < count]
        rows, entities = rows[order], entities[order]
        scores, chances = pool[rows, entities], np.full(len(rows), np.nan)
        if calibration is not None:
            chances = np.exp(calibration.queries.chances(block.profile).log(rows, scores))
            even = 1 / np.maximum(block.counts[rows], 1)
            chances = np.where(is_untrained[block.indices[rows]], even, chances)
            chances[np.isinf(block.open_scores[rows, entities])] = np.nan
        return block.indices[rows], entities, scores, chances

    if not len(queries):
        return Answers(*np.zeros((2, 0), int), *np.zeros((2, 0)))
    parts = sweep(model.scorer, queries, known or model.known, num_entities, select)
    return Answers(*in_query_order(parts))


def as_triples(queries: np.ndarray, answers: Answers, num_relations: int) -> np.ndarray:
    """The (n, 3) triples that the answers make with their queries."""
    return from_queries(
        np.column_stack([queries[answers.queries], answers.entities]), num_relations
    )
