"""A graph whose held-out facts follow from paths, and a barely trained model re-ranked on it."""

import copy
import functools

import numpy as np

import kgjax
from tests import support

COUNTRIES, CITIES = 20, 200
ZONE, COUNTRY, NEAR = 0, 1, 2
SETTINGS = {
    "epochs": 1,
    "batch_size": 128,
    "rerank": False,
    "rerank_folds": 1,
    "rerank_width": 16,
    "rerank_epochs": 2,
    "shortlist": 12,
    "path_length": 3,
    "path_rules": 30,
}


@functools.cache
def data():
    """Each country has one time zone and ten cities, each near the next."""
    cities = np.arange(CITIES)
    countries = CITIES + cities % COUNTRIES
    ends = {ZONE: countries + COUNTRIES, COUNTRY: countries, NEAR: (cities + COUNTRIES) % CITIES}
    triples = [(city, kind, end[city]) for kind, end in ends.items() for city in cities]
    triples = np.random.RandomState(0).permutation(triples)
    plain = support.dataset(
        CITIES + 2 * COUNTRIES, 3, triples[:450], triples[450:560], triples[560:]
    )
    return copy.replace(plain, relation_names=["time_zone", "in_country", ""])


@functools.cache
def base():
    return kgjax.train(data(), support.settings(**SETTINGS, seeds=(0, 1)).excusing(SETTINGS))


@functools.cache
def reranked():
    return kgjax.add_reranker(base())


def facts(triples):
    own = data()
    return {(own.entities[h], own.relations[r], own.entities[t]) for h, r, t in triples}
