"""A model of a changed graph, and how its held-out results differ from the old one's."""

import copy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kgjax import events
from kgjax.calibration.calibrator import QUICK_TRIPLES
from kgjax.calibration.drift import Drift, compared, measures
from kgjax.core import compilation
from kgjax.data.changes import Changes, changed
from kgjax.data.options import ReadOptions
from kgjax.errors import KgjaxError
from kgjax.evaluation.division import fixed_sample
from kgjax.evaluation.metrics import unfitted
from kgjax.training.continuation import continued

if TYPE_CHECKING:
    from kgjax.answers.model import Model

# A change to this share of the training triples is worth calibrating again.
_RECALIBRATED_SHARE = 0.02
# The check for drift takes a validation triple for every two changed facts, between these numbers.
_FEWEST_CHECKED, _MOST_CHECKED = 250, 1000


class Update(NamedTuple):
    """What `kgjax.update` gives: the new model, what changed, and any drift on validation."""

    model: Model
    changes: Changes
    drift: list[Drift]


def updated(
    old: Model,
    add: Any,
    remove: Any,
    entities: Any,
    retrain: bool,
    progress: events.Progress,
    reading: dict[str, Any],
) -> tuple[Model, Changes]:
    """`Model.with_facts`, and what that changed."""
    if add is None and remove is None and entities is None and not retrain:
        raise KgjaxError("There is nothing to update: give add, remove, entities or retrain.")
    compilation.use_cache()
    notes: list[str] = []
    data, changes = changed(old.data, add, remove, entities, ReadOptions.parse(**reading), notes)
    if retrain and not old.has_embedding:
        notes.append("instant has no weights to train, so retrain only fits any probabilities.")
    for note in dict.fromkeys(notes):
        progress(events.Note(note))
    new = copy.replace(old, data=data, scorer=old.scorer.on(data.graph))
    if retrain and new.ranker:
        models = [continued(model, data, progress) for model in new.ranker.models]
        new = copy.replace(new, scorer=copy.replace(new.ranker, models=models))
    elif retrain:
        new = copy.replace(new, scorer=continued(new.embedding, data, progress))

    count = len(data.relations)
    kept = {
        seeds: x._replace(
            triples=x.triples.for_relations(count), searches=x.searches.for_relations(count)
        )
        for seeds, x in old.calibrations.items()
    }
    new = copy.replace(new, calibrations=kept)
    is_large = changes.added_facts + changes.removed_facts >= _RECALIBRATED_SHARE * len(data.train)
    return new.calibrated(QUICK_TRIPLES) if kept and (retrain or is_large) else new, changes


def drift(old: Model, new: Model, changes: Changes) -> list[Drift]:
    """Each measure's change, on a sample of the validation triples that neither was fitted on."""
    valid = unfitted(new.scorer, new.data, "valid")
    if len(valid) < 2:
        return []
    wanted = (changes.added_facts + changes.removed_facts) // 2
    triples = valid[fixed_sample(len(valid), np.clip(wanted, _FEWEST_CHECKED, _MOST_CHECKED))]
    before, after = (measures(x.scorer, x.calibration, x.data, triples) for x in (old, new))
    return [compared(name, before[name], after[name]) for name in before]
