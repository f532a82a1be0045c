"""Evidence that is read off each shortlisted candidate, beside the source and its answers."""

import numpy as np

from kgjax.paths.adjacency import Graph, edge_range, group_range, spread
from kgjax.paths.kernels import kernel, whole
from kgjax.paths.rules import DOUBT
from kgjax.paths.text import KINDS, NAME_WORD
from kgjax.ranker.reach import Tally, add, clear, note

LIKENESS_COLUMNS = ("best", "second", "third", "sum", "typical", "typical_share")
NEIGHBOUR_COLUMNS = ("links", "shared", "shared_rare", "same_edges")
WORD_COLUMNS = (
    *(f"mention_{i}" for i in range(4)),
    *(f"{x}_in_{y}" for x in ("name", "opening", "later") for y in ("name", "opening", "later")),
    *("name_found", "name_weight", "description_weight"),
)
DEGREE_COLUMNS = (
    "degree",
    "relations",
    "as_answer",
    "as_source",
    "is_source",
    "fit",
    "mean_fit",
    "worst_fit",
)
SIMILARITY_COLUMNS = ("source", "answers_best", "answers_mean", "rivals_best", "rivals_mean")

_MOST_ANSWERS, _MOST_EDGES = 48, 192
_MOST_COMPARED = 24


@kernel
def _size(graph: Graph, group: int) -> int:
    return graph.starts[group + 1] - graph.starts[group]


@kernel
def like_answers(
    graph: Graph,
    groups: Tally,
    source: int,
    relation: int,
    of_text: bool,
    candidates: np.ndarray,
    out: np.ndarray,
) -> None:
    """Rules with a fixed entity: whatever has this edge tends to be an answer for the source."""
    first, last = group_range(graph, source, relation)
    answers = spread(first, last, _MOST_ANSWERS, source)
    for answer in answers:
        start, end = edge_range(graph, graph.members[answer], of_text)
        for edge in spread(start, end, _MOST_EDGES, source):
            if graph.members[edge] != source:
                add(groups, graph.twins[edge], 1.0)
    for i in range(len(candidates) if len(answers) else 0):
        start, end = edge_range(graph, candidates[i], of_text)
        edges = spread(start, end, _MOST_EDGES, source)
        for edge in edges:
            count = groups.sums[graph.twins[edge]]
            if count:
                size, share = _size(graph, graph.twins[edge]), count / len(answers)
                note(out[i], 0, min(share * (last - first), size) / (size + DOUBT))
                out[i, 4] += share / np.sqrt(size)
                out[i, 5] += share / len(edges)
    clear(groups)


@kernel
def shared_neighbours(
    graph: Graph,
    nodes: Tally,
    groups: Tally,
    source: int,
    of_text: bool,
    candidates: np.ndarray,
    out: np.ndarray,
) -> None:
    """Topological or semantic neighbours of both, and whether the two are neighbours."""
    start, end = edge_range(graph, source, of_text)
    for edge in spread(start, end, 64 * _MOST_EDGES, 0):
        if graph.members[edge] < graph.entities:
            add(nodes, graph.members[edge], 1.0)
            add(groups, graph.twins[edge], 1.0)
    for i, candidate in enumerate(candidates):
        out[i, 0] = nodes.sums[candidate]
        start, end = edge_range(graph, candidate, of_text)
        edges = spread(start, end, _MOST_EDGES, source)
        for edge in edges:
            if nodes.sums[graph.members[edge]]:
                near, far = edge_range(graph, graph.members[edge], of_text)
                out[i, 1] += edges.step
                out[i, 2] += edges.step / (far - near)
                if groups.sums[graph.twins[edge]]:
                    out[i, 3] += edges.step / np.sqrt(_size(graph, graph.twins[edge]))
    clear(nodes)
    clear(groups)


@kernel
def shared_words(
    graph: Graph, nodes: Tally, source: int, candidates: np.ndarray, out: np.ndarray
) -> None:
    """Who names whom, and the words that the two texts share, weighted by rarity."""
    for kind in range(len(KINDS) if len(nodes.sums) > graph.entities else 0):
        start, end = group_range(graph, source, graph.first_text_step + kind)
        for edge in range(start, end):
            add(nodes, graph.members[edge], 1 << kind)
    for i in range(len(candidates) if len(nodes.sums) > graph.entities else 0):
        row, named = out[i], int(nodes.sums[candidates[i]])
        row[0], row[1] = named & 1, named >> 1
        for kind in range(len(KINDS)):
            start, end = group_range(graph, candidates[i], graph.first_text_step + kind)
            for edge in range(start, end):
                node = graph.members[edge]
                if kind < NAME_WORD:
                    row[2 + kind] += node == source
                    continue
                near, far = edge_range(graph, node, True)
                rarity, found = (far - near) ** -0.25, int(nodes.sums[node]) >> NAME_WORD
                for part in range(3):
                    row[4 + 3 * (kind - NAME_WORD) + part] += rarity * (found >> part & 1)
                row[13] += (kind == NAME_WORD and found > 0) / (end - start)
                row[14 + (kind > NAME_WORD)] += rarity
    clear(nodes)


@kernel
def degrees(
    graph: Graph,
    fits: np.ndarray,
    source: int,
    relation: int,
    candidates: np.ndarray,
    out: np.ndarray,
) -> None:
    """Counts of edges, and how often the candidate's other relations go with this role."""
    role = graph.inverses[relation]
    for i, candidate in enumerate(candidates):
        row = out[i]
        first, last = graph.first_groups[candidate], graph.first_text_groups[candidate]
        row[0], row[1] = graph.starts[last] - graph.starts[first], last - first
        row[4], row[7] = candidate == source, 1
        for group in range(first, last):
            step = graph.steps[group]
            row[3] += (step == relation) * _size(graph, group)
            if step == role:
                row[2] = _size(graph, group)
            else:
                row[5], row[7] = max(row[5], fits[step]), min(row[7], fits[step])
                row[6] += fits[step] / (last - first)


@kernel
def _cosine(vectors: np.ndarray, first: int, second: int) -> float:
    total = np.float32(0)
    for k in range(vectors.shape[1]):
        total += vectors[first, k] * vectors[second, k]
    return float(total)


@kernel
def similarities(
    graph: Graph,
    vectors: np.ndarray,
    source: int,
    relation: int,
    candidates: np.ndarray,
    out: np.ndarray,
) -> None:
    """Cosines of unit `vectors`: the candidate's to the source and to its training answers, and
    the source's to its rivals, which have that candidate as a training answer."""
    first, last = group_range(graph, source, relation)
    for i, candidate in enumerate(candidates):
        out[i, 0] = _cosine(vectors, candidate, source)
        start, end = group_range(graph, candidate, graph.inverses[relation])
        for column, one, edges in (
            (1, whole(candidate), spread(first, last, _MOST_COMPARED, source)),
            (3, whole(source), spread(start, end, _MOST_COMPARED, source)),
        ):
            for edge in edges:
                cosine = _cosine(vectors, one, graph.members[edge])
                out[i, column] = max(out[i, column], cosine)
                out[i, column + 1] += cosine / len(edges)
