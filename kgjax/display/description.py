"""What a data set holds, how it was read, and what would inflate results on it."""

import dataclasses
import os
import re
from typing import Any

import numpy as np

from kgjax.core.text import printable
from kgjax.data.dataset import NEGATIVES, SPLITS, Dataset
from kgjax.data.labelled import ROLES, counted
from kgjax.data.mirrors import Overlap, find_overlaps
from kgjax.display import tables
from kgjax.graph.neighbours import coverage

_EXAMPLES = 5
_MOST_LISTED = 12


@dataclasses.dataclass(frozen=True)
class Overview:
    """The part of a description that is cheap enough for every training run."""

    name: str
    entities: int
    relations: int
    triples: int  # distinct, over all splits
    splits: dict[str, int]
    sources: list[str]
    notes: list[str]  # from reading: repeated rows, held-out triples that training also had, ...
    first_triples: list[list[str]]  # as the training source has them
    overlapping_relations: list[dict[str, Any]]  # first, second, kind, share
    held_out_given_away: int  # triples whose twin under an overlapping relation is in training

    def _heading(self, sources: list[str]) -> list[str]:
        splits = ", ".join(f"{count:,} {name}" for name, count in self.splits.items())
        return [
            f"{self.name}: {counted(self.entities, 'entity', 'entities')}, "
            f"{counted(self.relations, 'relation')}, {counted(self.triples, 'triple')} ({splits})",
            *sources,
            *(f"Note: {note}" for note in self.notes),
        ]

    def _warnings(self) -> list[str]:
        if not self.held_out_given_away:
            return []
        held_out = self.splits["valid"] + self.splits["test"]
        return [
            f"Warning: {self.held_out_given_away:,} of {counted(held_out, 'held-out triple')} "
            f"({self.held_out_given_away / held_out:.1%}) can be copied from training through an "
            "inverse, symmetric or duplicate relation, which inflates the metrics."
        ]


@dataclasses.dataclass(frozen=True)
class Description(Overview):
    """Everything `describe` reports, by label. Degrees and neighbours are those of training."""

    degrees: dict[str, float]  # min, median, mean, max
    top_entities: dict[str, int]  # the highest degrees
    top_relations: dict[str, int]  # the most training triples
    self_loops: int
    entities_absent_from_training: int
    relations_absent_from_training: int
    text: dict[str, int]  # how many entities have a name, and a description
    neighbours: dict[str, int]  # how many have topological ones, semantic ones, and none
    types: dict[str, int]  # how many entities have each, commonest first
    attributes: dict[str, dict[str, Any]]  # each one's kind, and its number of values
    false_triples: int  # verified to be false, over all splits

    def to_dict(self) -> dict[str, Any]:
        """The description as plain values, ready for JSON."""
        return dataclasses.asdict(self)

    def lines(self) -> list[str]:
        """The description as plain text."""
        degrees = ", ".join(f"{name} {round(value, 1):,}" for name, value in self.degrees.items())
        overlaps = f"{len(self.overlapping_relations):,}" if self.overlapping_relations else "none"
        first = [dict(zip(ROLES, triple, strict=True)) for triple in self.first_triples]
        attributes = {
            name: f"{about['kind']}, {counted(about['values'], 'value')}"
            for name, about in self.attributes.items()
        }
        return [
            *self._heading(self.sources),
            "",
            "First triples, as read:",
            *(f"  {line}" for line in tables.aligned(first).splitlines()),
            "",
            f"Degrees in training: {degrees}",
            f"Best connected: {_tally(self.top_entities)}",
            f"Commonest relations: {_tally(self.top_relations)}",
            f"Self-loops in training: {self.self_loops:,}",
            "Absent from training: "
            f"{counted(self.entities_absent_from_training, 'entity', 'entities')}, "
            f"{counted(self.relations_absent_from_training, 'relation')}",
            f"Entities with text: {_tally(self.text)}",
            f"Entities with neighbours: {_tally(self.neighbours)}",
            f"Entity types: {_listing({x: f'{n:,}' for x, n in self.types.items()})}",
            f"Attributes: {_listing(attributes)}",
            f"Verified false triples: {self.false_triples:,}",
            "",
            f"Inverse, symmetric or duplicate relations: {overlaps}",
            *(f"  {_show_overlap(**overlap)}" for overlap in self.overlapping_relations),
            *self._warnings(),
        ]


def describe(data: Dataset) -> Description:
    """Describes a data set in full. Semantic neighbours are matched as whole phrases."""
    heads, relations, tails = data.train.T
    degrees = data.graph.roles.degrees
    sizes = np.bincount(relations, minlength=len(data.relations))
    found = coverage(data.graph, matching="phrase")
    return Description(
        **vars(_overview(data)),
        degrees={
            "min": int(degrees.min()),
            "median": float(np.median(degrees)),
            "mean": float(degrees.mean()),
            "max": int(degrees.max()),
        },
        top_entities=_largest(degrees, data.entities),
        top_relations=_largest(sizes, data.relations),
        self_loops=int(np.sum(heads == tails)),
        entities_absent_from_training=int(np.sum(degrees == 0)),
        relations_absent_from_training=int(np.sum(sizes == 0)),
        text={
            "name": sum(map(bool, data.entity_names)),
            "description": sum(map(bool, data.entity_descriptions)),
        },
        neighbours={
            "topological": found.topological,
            "semantic": found.semantic,
            "none": found.neither,
        },
        types=_largest(_counts(data.entity_types, data.types), data.types, len(data.types)),
        attributes={
            name: {"kind": kind, "values": int(count)}
            for name, kind, count in zip(
                data.attributes,
                data.attribute_kinds,
                _counts(data.entity_attributes, data.attributes),
                strict=True,
            )
        },
        false_triples=sum(len(getattr(data, name)) for name in ("false_triples", *NEGATIVES)),
    )


def summary(data: Dataset) -> list[str]:
    """The short form: counts, sources, notes, the first triple and any warning of leakage."""
    overview = _overview(data)
    first = [
        f"First triple (head | relation | tail): {_show(*triple)}"
        for triple in overview.first_triples[:1]
    ]
    warnings = [f"{warning} `describe` names them." for warning in overview._warnings()]
    return [*overview._heading(_merged(overview.sources)), *first, *warnings]


def _merged(sources: list[str]) -> list[str]:
    """One line for the files that were read alike, without their folders and numbers of rows."""
    files: dict[str, list[str]] = {}
    for source in sources:
        origin, _, how = source.partition(": ")
        files.setdefault(re.sub(r"; [\d,]+ rows?", "", how), []).append(os.path.basename(origin))
    return [f"{', '.join(names)}: {how}" for how, names in files.items()]


def _overview(data: Dataset) -> Overview:
    splits = {name: len(data.split(name)) for name in SPLITS}
    overlaps, given_away = find_overlaps(data)
    return Overview(
        name=data.name,
        entities=len(data.entities),
        relations=len(data.relations),
        triples=sum(splits.values()),
        splits=splits,
        sources=list(data.sources),
        notes=list(data.notes),
        first_triples=data.first_rows
        or [
            [data.entities[head], data.relations[relation], data.entities[tail]]
            for head, relation, tail in data.train[:_EXAMPLES]
        ],
        overlapping_relations=[_labelled(overlap, data.relations) for overlap in overlaps],
        held_out_given_away=given_away,
    )


def _labelled(overlap: Overlap, relations: list[str]) -> dict[str, Any]:
    first, second, inverse, share = overlap
    kind = "symmetric" if first == second else "inverse" if inverse else "duplicate"
    return {"first": relations[first], "second": relations[second], "kind": kind, "share": share}


def _counts(pairs: np.ndarray, labels: list[str]) -> np.ndarray:
    return np.bincount(pairs[:, 1], minlength=len(labels))


def _listing(details: dict[str, str]) -> str:
    listed = [f"{_show(label)} ({x})" for label, x in list(details.items())[:_MOST_LISTED]]
    if len(details) > _MOST_LISTED:
        listed.append(f"and {len(details) - _MOST_LISTED:,} more")
    return ", ".join(listed) or "none"


def _largest(counts: np.ndarray, labels: list[str], most: int = _EXAMPLES) -> dict[str, int]:
    return {labels[i]: int(counts[i]) for i in np.argsort(-counts, kind="stable")[:most]}


def _show_overlap(first: str, second: str, kind: str, share: float) -> str:
    relations = _show(first) if kind == "symmetric" else _show(first, second)
    return f"{kind:<9}  {share:4.0%}  {relations}"


def _show(*labels: str) -> str:
    """Escapes labels that would break a line or steer a terminal."""
    return " | ".join(map(printable, labels))


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{_show(label)} ({count:,})" for label, count in counts.items())
