"""Training triples held out for a while, so that they can fit the ranker as validation does."""

import copy
import math
from collections.abc import Iterator

import numpy as np

from kgjax.data.dataset import Dataset, no_triples
from kgjax.data.mirrors import find_mirrors
from kgjax.data.split import fact_keys, removable, splitmix64
from kgjax.evaluation.division import fixed_sample

_SHARE, _LARGEST_SHARE = 0.08, 0.25
_MOST_TRIPLES = 25_000
# Left to choose, folds are added until there are this many triples to fit on.
_WANTED_TRIPLES, _MOST_FOLDS = 8000, 4
# On a graph of more training triples than this, where a fold is dear, this many will do.
_LARGE_GRAPH, _ENOUGH_TRIPLES = 500_000, 1000
# As if validation also held this many triples, distributed as training's are.
_PRIOR_TRIPLES = 100


def fold_size(train: np.ndarray) -> int:
    """The triples in each fold."""
    return min(int(_SHARE * len(train)), _MOST_TRIPLES)


def folds_wanted(train: np.ndarray, fitted: np.ndarray) -> int:
    """How many folds to add to the `fitted` validation triples, if the user does not say."""
    wanted = _ENOUGH_TRIPLES if len(train) > _LARGE_GRAPH else _WANTED_TRIPLES
    missing = max(wanted - len(fitted), 0)
    return min(math.ceil(missing / max(fold_size(train), 1)), _MOST_FOLDS)


def _rates(data: Dataset, like: np.ndarray) -> np.ndarray:
    """Each training triple's share of a fold that resembles the validation triples `like`.

    A split need not be a plain sample. So a fold matches it in each relation, and in whether
    another training triple joins the same two entities.
    """
    kinds, wanted = (
        2 * triples[:, 1] + (data.graph.roles.links.count(triples[:, 0], triples[:, 2]) > own)
        for triples, own in ((data.train, 1), (like, 0))
    )
    held, asked = (np.bincount(x, minlength=2 * len(data.relations)) for x in (kinds, wanted))
    shares = (asked + _PRIOR_TRIPLES * held / len(kinds)) / (len(like) + _PRIOR_TRIPLES)
    return np.minimum(fold_size(data.train) * shares[kinds] / held[kinds], _LARGEST_SHARE)


def folds(data: Dataset, like: np.ndarray, count: int) -> Iterator[tuple[Dataset, np.ndarray]]:
    """Pairs of `data` less some training triples and its test split, and those triples.

    A fold is drawn as validation was, if kgjax drew that, and otherwise resembles the validation
    triples `like`. The folds leave equally many triples, so their models share a program.
    """
    if not count or not fold_size(data.train):
        return
    drawn = list(
        _drawn_as_facts(data, count) if data.split_rule else _drawn_like(data, like, count)
    )
    size = max(int(is_held.sum()) for is_held in drawn)
    for is_held in drawn:
        rest = data.train[~is_held]
        rest = rest[fixed_sample(len(rest), len(data.train) - size)]
        yield (
            copy.replace(data, train=rest, test=no_triples(), test_negatives=no_triples()),
            data.train[is_held],
        )


def _drawn_like(data: Dataset, like: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """Masks of triples, which overlap only when the triples of some kind run out."""
    rates, places = _rates(data, like), np.random.RandomState(3).random_sample(len(data.train))
    for fold in range(count):
        is_held = np.zeros(len(rates), bool)
        is_held[np.argsort((places - fold * rates) % 1 / rates)[: fold_size(data.train)]] = True
        yield is_held


def _drawn_as_facts(data: Dataset, count: int) -> Iterator[np.ndarray]:
    """Masks of facts, each with its mirror images, that leave every entity in training."""
    mirrors = find_mirrors(np.concatenate([data.train, data.valid]), len(data.relations))
    # Mixed again, since the split has taken the lowest and the highest keys.
    keys = splitmix64(fact_keys(data.train, mirrors, data.entities, data.relations, seed=0))
    places = np.sort(keys).searchsorted(keys)
    size = fold_size(data.train)
    for fold in range(count):
        yield removable(data.train, keys, (places - fold * size) % len(places) < size)
