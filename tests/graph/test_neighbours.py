import copy
import functools

import numpy as np
import pytest

from kgjax.core import pairs
from kgjax.data.dataset import Dataset, no_triples
from kgjax.errors import KgjaxError
from kgjax.features import mentions
from kgjax.graph import neighbours
from kgjax.graph.neighbours import SEMANTIC, TOPOLOGICAL, WORD, build_memory, coverage

BOTH = TOPOLOGICAL | SEMANTIC
SOURCES = ["both", "topological", "semantic", "words"]


def dataset(train, names, descriptions):
    train = np.unique(np.array(train, np.int32).reshape(-1, 3), axis=0)
    labels = [str(i) for i in range(len(names))]
    return Dataset(
        "toy", labels, ["r", "s"], train, no_triples(), no_triples(), names, descriptions, ["", ""]
    )


def rows(memory):
    """Each entity's filled slots, as (id, kinds, sole)."""
    slots = np.stack(memory[:3], axis=-1).tolist()
    return [[tuple(slot) for slot in row if slot[1]] for row in slots]


APPLE, JOBS, MAC, USA, PIXAR, MOON = range(6)
#         topological        semantic     frequency
# APPLE   JOBS MAC USA       JOBS MAC     5
# JOBS    APPLE USA          APPLE PIXAR  4
# MAC     APPLE              APPLE        2
# USA     APPLE JOBS PIXAR                3
# PIXAR   USA                JOBS         2
# MOON                                    0
EXAMPLE = dataset(
    [
        (JOBS, 0, APPLE),
        (APPLE, 0, MAC),
        (APPLE, 0, USA),
        (JOBS, 0, USA),
        (PIXAR, 0, USA),
        (USA, 1, PIXAR),
        (MOON, 0, MOON),
    ],
    ["Apple Inc.", "Steve_Jobs", "Mac OS", "United States", "Pixar", "Moon"],
    [
        "Founded by STEVE JOBS.",
        "",
        "A system from Apple, Inc.",
        "",
        "Steve Jobs's studio, which states that it is united.",
        "The Moon, the moon!",
    ],
)


def test_worked_example():
    memory = build_memory(EXAMPLE.graph, source="both", size=2, matching="phrase")
    assert rows(memory) == [
        [(MAC, BOTH, False), (JOBS, BOTH, False)],  # JOBS beats the rarer USA by being both
        [(APPLE, BOTH, False), (PIXAR, SEMANTIC, False)],
        [(APPLE, BOTH, False)],
        [(PIXAR, TOPOLOGICAL, False), (JOBS, TOPOLOGICAL, True)],
        [(USA, TOPOLOGICAL, False), (JOBS, SEMANTIC, False)],
        [],
    ]
    assert [part.dtype for part in memory[:3]] == [np.int32, np.int8, bool]
    assert not memory.ids[memory.kinds == 0].any()
    assert memory.size == 6


def test_worked_example_coverage():
    found = coverage(EXAMPLE.graph, matching="phrase")
    assert found.topological_counts.tolist() == [3, 2, 1, 3, 1, 0]
    assert found.semantic_counts.tolist() == [2, 2, 1, 0, 1, 0]
    assert found.total_counts.tolist() == [3, 3, 1, 3, 2, 0]
    assert str(found) == "Of 6 entities, 5 have topological neighbours, 4 semantic ones and 1 none."


def test_words_match_in_any_order():
    memory = build_memory(EXAMPLE.graph, source="semantic", size=2, matching="words")
    assert rows(memory)[USA] == [(PIXAR, SEMANTIC, False)]


def test_a_phrase_does_not_run_into_the_next_description():
    data = dataset([], ["new york", "x", "y"], ["", "new", "york"])
    assert coverage(data.graph, matching="phrase").semantic == 0


def naive(data, source, size, matching):
    def mentioned(name, text):
        if matching == "phrase":
            return bool(name) and f" {name} " in f" {text} "
        return bool(name) and set(name.split()) <= set(text.split())

    everyone = range(len(data.entities))
    names, texts = data.entity_names, data.entity_descriptions
    ends = [{h, t} for h, _, t in data.train.tolist() if source != "semantic"]
    linked = [{n for n in everyone if n != e and {e, n} in ends} for e in everyone]
    named = [
        {n for n in everyone if mentioned(names[n], texts[e]) or mentioned(names[e], texts[n])}
        - {e}
        if source != "topological"
        else set()
        for e in everyone
    ]
    frequency = [sum(n in group for group in linked + named) for n in everyone]
    lists = []
    for e, (tn, sn) in enumerate(zip(linked, named, strict=True)):
        best = sorted((n not in tn & sn, frequency[n], n) for n in tn | sn)[:size]
        lists.append(
            [
                (n, (n in tn) + 2 * (n in sn), ends.count({e, n}) == 1 and n not in sn)
                for *_, n in best
            ]
        )
    return lists, linked, named


@pytest.mark.parametrize("matching", ["phrase", "words"])
@pytest.mark.parametrize("seed", range(12))
def test_equals_the_definition(seed, matching, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(mentions, "_BLOCK_TOKENS", 7)
        monkeypatch.setattr(neighbours, "blocks", functools.partial(pairs.blocks, budget=20))
    rng = np.random.default_rng(seed)
    words = list("abcdefghijklmn")[: 3 + seed]

    def texts(longest):
        return [" ".join(rng.choice(words, rng.integers(longest + 1))) for _ in range(30)]

    data = dataset(rng.integers(0, [30, 2, 30], (60, 3)), texts(3), texts(6))
    size = 1 + seed % 5
    for source in ["topological", "semantic", "both"]:
        lists, linked, named = naive(data, source, size, matching)
        assert rows(build_memory(data.graph, source=source, size=size, matching=matching)) == lists
    found = coverage(data.graph, matching=matching)
    assert found.topological_counts.tolist() == [len(tn) for tn in linked]
    assert found.semantic_counts.tolist() == [len(sn) for sn in named]
    assert found.total_counts.tolist() == [len(a | b) for a, b in zip(linked, named, strict=True)]


@pytest.mark.parametrize("source", SOURCES)
def test_held_out_triples_change_nothing(source):
    valid, test = np.int32([[MOON, 0, USA]]), np.int32([[MAC, 0, PIXAR], [USA, 0, JOBS]])
    other = copy.replace(EXAMPLE, valid=valid, test=test)
    build = functools.partial(build_memory, source=source, size=4, matching="phrase")
    assert rows(build(other.graph)) == rows(build(EXAMPLE.graph))


@pytest.mark.parametrize("matching", ["phrase", "words"])
def test_namesakes_and_hubs_are_never_all_listed(matching):
    count = 50_000  # 2.5 billion semantic pairs
    star = [(0, 0, tail) for tail in range(1, count)]
    data = dataset(star, ["city"] * count, ["a city"] * count)
    memory = build_memory(data.graph, source="both", size=3, matching=matching)
    assert memory.ids[[0, 1, -1]].tolist() == [[1, 2, 3], [0, 2, 3], [0, 1, 2]]
    assert (coverage(data.graph, matching=matching).semantic_counts == count - 1).all()


@pytest.mark.parametrize("matching", ["phrase", "words"])
@pytest.mark.parametrize("name", ["", "x"])
@pytest.mark.parametrize("description", ["", "?", "y"])
def test_missing_text_leaves_the_topological_neighbours(name, description, matching):
    data = dataset([(0, 0, 1)], [name, "", ""], ["", description, ""])
    memory = build_memory(data.graph, source="both", size=2, matching=matching)
    assert rows(memory) == [[(1, TOPOLOGICAL, True)], [(0, TOPOLOGICAL, True)], []]


def test_word_memory_holds_the_first_distinct_words():
    data = dataset([], ["n", "Red sea", ""], ["The red, red rose of Texas", "", ""])
    memory = build_memory(data.graph, source="words", size=3, matching="phrase")
    assert memory.ids.tolist() == [[0, 1, 2], [1, 3, 0], [0, 0, 0]]
    assert memory.kinds.tolist() == [[WORD] * 3, [WORD, WORD, 0], [0] * 3]
    assert memory.size == 4
    assert not memory.sole.any()


@pytest.mark.parametrize("source", SOURCES)
def test_nothing_to_remember(source):
    memory = build_memory(dataset([], [""], [""]).graph, source=source, size=2, matching="phrase")
    assert (rows(memory), memory.size) == ([[]], 1)


@pytest.mark.parametrize("bad", [{"source": "all"}, {"size": -3}, {"matching": "fuzzy"}])
def test_bad_settings_are_named(bad):
    with pytest.raises(KgjaxError, match=str(*bad.values())):
        build_memory(EXAMPLE.graph, **{"source": "both", "size": 2, "matching": "phrase"} | bad)
