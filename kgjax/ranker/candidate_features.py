"""Features that are read off each shortlisted candidate, beside the source and its answers.

Each function fills some fields of `out`, which has a blank record for each candidate.
"""

import numpy as np

from kgjax.paths.adjacency import Adjacency, edge_range, group_range, group_size, spread
from kgjax.paths.kernels import int64, kernel
from kgjax.paths.rules import PSEUDO_COUNT
from kgjax.paths.text_links import KINDS, LATER_WORD, MENTIONS, NAME_WORD, OPENING_WORD, OPENS_WITH
from kgjax.ranker.shortlist import Shortlist
from kgjax.ranker.source_features import note_confidence
from kgjax.ranker.tally import Tally, add, clear

_MOST_ANSWERS, _MOST_EDGES = 48, 192
_MOST_SCORED, _MOST_COMPARED = 256, 24


@kernel
def like_answers(
    index: Adjacency, groups: Tally, shortlist: Shortlist, text: bool, out: np.ndarray
) -> None:
    """Rules with a fixed entity: whatever has this edge tends to be an answer for the source."""
    source, relation, candidates = shortlist
    first, last = group_range(index, source, relation)
    answers = spread(first, last, _MOST_ANSWERS, source)
    for answer in answers:
        start, end = edge_range(index, index.members[answer], text)
        for edge in spread(start, end, _MOST_EDGES, source):
            if index.members[edge] != source:
                add(groups, index.twins[edge], 1.0)
    for i in range(len(candidates) if len(answers) else 0):
        block = out[i].text_like_answers if text else out[i].like_answers
        start, end = edge_range(index, candidates[i], text)
        edges = spread(start, end, _MOST_EDGES, source)
        for edge in edges:
            count = groups.sums[index.twins[edge]]
            if count:
                size, share = group_size(index, index.twins[edge]), count / len(answers)
                note_confidence(block, min(share * (last - first), size) / (size + PSEUDO_COUNT))
                block.typical += share / np.sqrt(size)
                block.typical_share += share / len(edges)
    clear(groups)


@kernel
def shared_neighbours(
    index: Adjacency, nodes: Tally, groups: Tally, shortlist: Shortlist, text: bool, out: np.ndarray
) -> None:
    """Topological or semantic neighbours of both, and whether the two are neighbours."""
    start, end = edge_range(index, shortlist.source, text)
    for edge in spread(start, end, 64 * _MOST_EDGES, 0):
        if index.members[edge] < index.entities:
            add(nodes, index.members[edge], 1.0)
            add(groups, index.twins[edge], 1.0)
    for i, candidate in enumerate(shortlist.candidates):
        block = out[i].text_neighbours if text else out[i].neighbours
        block.links = nodes.sums[candidate]
        start, end = edge_range(index, candidate, text)
        edges = spread(start, end, _MOST_EDGES, shortlist.source)
        for edge in edges:
            if nodes.sums[index.members[edge]]:
                near, far = edge_range(index, index.members[edge], text)
                block.shared += edges.step
                block.shared_rare += edges.step / (far - near)
                if groups.sums[index.twins[edge]]:
                    block.same_edges += edges.step / np.sqrt(group_size(index, index.twins[edge]))
    clear(nodes)
    clear(groups)


@kernel
def shared_words(index: Adjacency, nodes: Tally, shortlist: Shortlist, out: np.ndarray) -> None:
    """Who names whom, and the words that the two texts share, weighted by rarity."""
    if len(nodes.sums) == index.entities:  # The graph has no words.
        return
    # A node's sum has a bit for each kind of link that leads to it from the source.
    for kind in KINDS:
        start, end = group_range(index, shortlist.source, index.first_text_step + kind)
        for edge in range(start, end):
            add(nodes, index.members[edge], 1 << kind)
    for i, candidate in enumerate(shortlist.candidates):
        row, links = out[i], int(nodes.sums[candidate])
        row.mentions.in_source_opening = links >> OPENS_WITH & 1
        row.mentions.in_source = links >> MENTIONS & 1
        for kind in (OPENS_WITH, MENTIONS):
            start, end = group_range(index, candidate, index.first_text_step + kind)
            for node in index.members[start:end]:
                row.mentions.of_source_opening += node == shortlist.source and kind == OPENS_WITH
                row.mentions.of_source += node == shortlist.source and kind == MENTIONS
        blocks = row.name_words, row.opening_words, row.later_words
        for kind in (NAME_WORD, OPENING_WORD, LATER_WORD):
            block = blocks[kind - NAME_WORD]
            start, end = group_range(index, candidate, index.first_text_step + kind)
            for word in index.members[start:end]:
                near, far = edge_range(index, word, True)
                rarity, links = (far - near) ** -0.25, int(nodes.sums[word])
                block.in_name += rarity * (links >> NAME_WORD & 1)
                block.in_opening += rarity * (links >> OPENING_WORD & 1)
                block.in_later += rarity * (links >> LATER_WORD & 1)
                if kind == NAME_WORD:
                    row.words.name_found += (links > 0) / (end - start)
                    row.words.name_weight += rarity
                else:
                    row.words.description_weight += rarity
    clear(nodes)


@kernel
def degrees(index: Adjacency, fits: np.ndarray, shortlist: Shortlist, out: np.ndarray) -> None:
    """Counts of edges, and how often the candidate's other relations go with this role."""
    source, relation, candidates = shortlist
    edges, answers = edge_range(index, source, False), group_range(index, source, relation)
    for i, candidate in enumerate(candidates):
        out[i].source.degree, out[i].source.answers = edges[1] - edges[0], answers[1] - answers[0]
        own, fit = out[i].candidate, out[i].role_fit
        first, last = index.first_groups[candidate], index.first_text_groups[candidate]
        own.degree, own.relations = index.starts[last] - index.starts[first], last - first
        own.is_source, fit.worst = candidate == source, 1
        for group in range(first, last):
            step = index.steps[group]
            if step == relation:
                own.as_source = group_size(index, group)
            if step == index.inverses[relation]:
                own.as_answer = group_size(index, group)
            else:
                share = fits[index.inverses[step]]
                fit.best, fit.worst = max(fit.best, share), min(fit.worst, share)
                fit.mean += share / (last - first)


@kernel
def model_scores(
    index: Adjacency, scores: np.ndarray, best: np.ndarray, shortlist: Shortlist, out: np.ndarray
) -> None:
    """Scores relative to the `best` open one, since a model's scores may share any offset."""
    start, end = group_range(index, shortlist.source, shortlist.relation)
    answers, known = spread(start, end, _MOST_SCORED, shortlist.source), 0.0
    for edge in answers:
        known += (scores[index.members[edge]] - best[0]) / len(answers)
    for i, candidate in enumerate(shortlist.candidates):
        above, block = 0, out[i].score
        for score in best:
            above += score > scores[candidate]
        block.candidate = scores[candidate] - best[0]
        block.answers, block.rank = known, np.log1p(above)


@kernel
def _cosine(vectors: np.ndarray, first: int, second: int) -> float:
    total = np.float32(0)
    for k in range(vectors.shape[1]):
        total += vectors[first, k] * vectors[second, k]
    return float(total)


@kernel
def cosines(index: Adjacency, vectors: np.ndarray, shortlist: Shortlist, out: np.ndarray) -> None:
    """Of unit `vectors`: the candidate's to the source and to its training answers, and the
    source's to the other sources, which have that candidate as a training answer."""
    source, relation, candidates = shortlist
    start, end = group_range(index, source, relation)
    answers = spread(start, end, _MOST_COMPARED, source)
    for i, candidate in enumerate(candidates):
        block = out[i].cosine
        block.source = _cosine(vectors, candidate, source)
        for edge in answers:
            cosine = _cosine(vectors, int64(candidate), index.members[edge])
            block.answers_best = max(block.answers_best, cosine)
            block.answers_mean += cosine / len(answers)
        start, end = group_range(index, candidate, index.inverses[relation])
        others = spread(start, end, _MOST_COMPARED, source)
        for edge in others:
            cosine = _cosine(vectors, source, index.members[edge])
            block.sources_best = max(block.sources_best, cosine)
            block.sources_mean += cosine / len(others)
