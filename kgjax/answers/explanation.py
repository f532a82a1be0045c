"""Reasons for triples: the strongest paths that join their ends, by name."""

import collections
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.answers.rows import Rows
from kgjax.paths import text
from kgjax.paths.reasons import Reason, Tracer
from kgjax.paths.rules import DOUBT, Rules, mine
from kgjax.ranker.counts import graph_of

if TYPE_CHECKING:
    from kgjax.answers.model import Model

_SHOWN_PATHS, _SHOWN_TEXT_PATHS = 3, 2
_MEANING = (
    "Beside each path: in training, how many candidates such paths reached, and how many were true "
    "(its support), from entities with a known answer; on a large graph, from a sample of them. "
    f"Confidence is support / (reached + {DOUBT}). A rule through a fixed entity counts only the "
    "paths through it."
)
_UNUSED = "This model has no re-ranker: the paths are evidence, and played no part in its scores."


class Explainer:
    """Uses the re-ranker's rules, or else mines those of each relation when it is first asked."""

    def __init__(self, model: Model) -> None:
        self._data, self._config = model.data, model.config
        self._entity, self._relation = model.graph.entities, model.graph.relations
        self._counts = counts = model.ranker.evidence.counts if model.ranker else None
        self._words = counts.text.words if counts else []
        self._graph = (
            model.ranker.evidence.graph if model.ranker else graph_of(model.graph, text.no_text())
        )
        self._rules = functools.cache(self._rules_of)

    def add_paths(self, rows: Rows, inverse: bool | None = None) -> None:
        """Gives each row its `paths` and `text_paths`.

        Args:
          rows: triples, by label.
          inverse: whether they answer head queries, or tail queries; None if they stand alone.
        """
        asked = collections.defaultdict(list)
        for i, row in enumerate(rows):
            if row["score"] is not None:
                head, tail = self._entity.id(row["head"]), self._entity.id(row["tail"])
                relation = self._relation.id(row["relation"])
                if inverse is not True:
                    asked[head, relation].append((i, tail))
                if inverse is not False:
                    asked[tail, relation + len(self._data.relations)].append((i, head))
        tracer = Tracer(self._graph)
        found: list[list[tuple[Reason, int]]] = [[] for _ in rows]
        for (source, relation), wanted in asked.items():
            is_inverse, kind = divmod(relation, len(self._data.relations))
            targets, places = np.unique([target for _, target in wanted], return_inverse=True)
            by_rules = tracer.by_rules(self._rules(kind), source, relation, targets)
            for (i, target), place in zip(wanted, places, strict=True):
                reasons = by_rules[place]
                if inverse is not None or not is_inverse:
                    reasons = reasons + tracer.by_peers(source, relation, target)
                found[i] += [(x, is_inverse) for x in reasons]
        for i, row in enumerate(rows):
            row["paths"], row["text_paths"] = self._strongest(found[i])
        rows.columns += ["paths", "text_paths"]
        rows.notes += [_MEANING] + [_UNUSED] * (self._counts is None)

    def _rules_of(self, relation: int) -> Rules:
        if self._counts is not None:
            return self._counts.rules
        train, config = self._data.train, self._config
        return mine(self._graph, train, config.path_length, config.path_rules, relation)

    def _strongest(self, reasons: list[tuple[Reason, int]]) -> list[list[dict[str, Any]]]:
        """Of the graph alone, and with text links. Of the paths through the same nodes, one.

        A rule with a single case behind it is shown only for want of others.
        """
        shown: list[dict[tuple[int, ...], dict[str, Any]]] = [{}, {}]
        for reason, is_inverse in sorted(
            reasons, key=lambda x: (x[0].support < 2, -x[0].confidence)
        ):
            has_text = max(reason.steps) >= self._graph.first_text_step
            if len(shown[has_text]) < (_SHOWN_TEXT_PATHS if has_text else _SHOWN_PATHS):
                reason = reason.reversed(self._graph) if is_inverse else reason
                if reason.nodes not in shown[has_text]:
                    shown[has_text][reason.nodes] = self._spelled(reason, has_text)
        return [sorted(x.values(), key=lambda path: -path["confidence"]) for x in shown]

    def _spelled(self, reason: Reason, has_text: bool) -> dict[str, Any]:
        data, parts, triples = self._data, [self._name(reason.nodes[0])], []
        for before, step, after in zip(reason.nodes, reason.steps, reason.nodes[1:], strict=False):
            inverse = int(self._graph.inverses[step])
            kind, ends = (step, (before, after)) if step < inverse else (inverse, (after, before))
            if kind < len(data.relations):
                name = data.relation_names[kind] or data.relations[kind]
            else:
                name = f"[{text.KIND_NAMES[kind - self._graph.first_text_step]}]"
            parts += [f"-{name}->" if step < inverse else f"<-{name}-", self._name(after)]
            if not has_text:
                triples.append(
                    [data.entities[ends[0]], data.relations[kind], data.entities[ends[1]]]
                )
        return {
            "path": " ".join(parts),
            "confidence": reason.confidence,
            "support": reason.support,
            "reached": reason.reached,
            "fixed": self._name(reason.fixed) if reason.fixed >= 0 else None,
        } | ({} if has_text else {"triples": triples})

    def _name(self, node: int) -> str:
        if node >= len(self._data.entities):
            return f'"{self._words[node - len(self._data.entities)]}"'
        return self._data.entity_names[node] or self._data.entities[node]
