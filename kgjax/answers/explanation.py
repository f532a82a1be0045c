"""Reasons for triples: the strongest paths that join their ends, by name."""

import collections
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.answers.rows import Rows
from kgjax.paths.adjacency import index_edges
from kgjax.paths.reasons import Reason, Tracer
from kgjax.paths.rules import PSEUDO_COUNT, Rules, mine_rules
from kgjax.paths.text_links import KIND_NAMES

if TYPE_CHECKING:
    from kgjax.answers.model import Model

_SHOWN_PATHS, _SHOWN_TEXT_PATHS = 3, 2
_MEANING = (
    "Beside each path: in training, how many candidates such paths reached, and how many were true "
    "(its support), from entities with a known answer; on a large graph, from a sample of them. "
    f"Confidence is support / (reached + {PSEUDO_COUNT}). A rule through a fixed entity counts "
    "only the paths through it."
)
_UNUSED = "This model has no re-ranker: the paths are evidence, and played no part in its scores."


class Explainer:
    """Uses the ranker's rules, or else mines those of each relation when it is first asked."""

    def __init__(self, model: Model) -> None:
        self._graph, self._config = model.graph, model.config
        self._evidence = model.ranker.evidence if model.ranker else None
        self._index = self._evidence.index if self._evidence else index_edges(model.graph)
        self._words = self._evidence.text.words if self._evidence else []
        self._rules = functools.cache(self._rules_of)

    def add_paths(self, rows: Rows, inverse: bool | None = None) -> None:
        """Gives each row its `paths` and `text_paths`.

        Args:
          rows: triples, by label.
          inverse: whether they answer head queries, or tail queries; None if they stand alone.
        """
        graph, asked = self._graph, collections.defaultdict(list)
        for i, row in enumerate(rows):
            if row["score"] is not None:
                head, tail = graph.entities.id(row["head"]), graph.entities.id(row["tail"])
                relation = graph.relations.id(row["relation"])
                if inverse is not True:
                    asked[head, relation, False].append((i, tail))
                if inverse is not False:
                    asked[tail, relation, True].append((i, head))
        tracer = Tracer(self._index)
        found: list[list[tuple[Reason, bool]]] = [[] for _ in rows]
        for (source, relation, is_inverse), wanted in asked.items():
            step = graph.inverse(relation) if is_inverse else relation
            targets, places = np.unique([target for _, target in wanted], return_inverse=True)
            by_rules = tracer.by_rules(self._rules(relation), source, step, targets)
            for (i, target), place in zip(wanted, places, strict=True):
                reasons = by_rules[place]
                if inverse is not None or not is_inverse:
                    reasons = reasons + tracer.by_peers(source, step, target)
                found[i] += [(x, is_inverse) for x in reasons]
        for i, row in enumerate(rows):
            row["paths"], row["text_paths"] = self._strongest(found[i])
        rows.columns += ["paths", "text_paths"]
        rows.notes += [_MEANING] if self._evidence else [_MEANING, _UNUSED]

    def _rules_of(self, relation: int) -> Rules:
        if self._evidence:
            return self._evidence.rules
        longest, most = self._config.path_length, self._config.path_rules
        return mine_rules(self._index, self._graph.triples, longest, most, only=relation)

    def _strongest(self, reasons: list[tuple[Reason, bool]]) -> list[list[dict[str, Any]]]:
        """Of the graph alone, and with text links. Of the paths through the same nodes, one.

        A rule with a single case behind it is shown only for want of others.
        """
        shown: list[dict[tuple[int, ...], dict[str, Any]]] = [{}, {}]
        reasons = sorted(reasons, key=lambda x: (x[0].support < 2, -x[0].confidence))
        for reason, is_inverse in reasons:
            has_text = max(reason.steps) >= self._index.first_text_step
            if len(shown[has_text]) < (_SHOWN_TEXT_PATHS if has_text else _SHOWN_PATHS):
                reason = reason.reversed(self._index) if is_inverse else reason
                if reason.nodes not in shown[has_text]:
                    shown[has_text][reason.nodes] = self._spelled(reason, has_text)
        return [sorted(x.values(), key=lambda path: -path["confidence"]) for x in shown]

    def _spelled(self, reason: Reason, has_text: bool) -> dict[str, Any]:
        entities, relations = self._graph.entities.labels, self._graph.relations
        parts, triples = [self._name(reason.nodes[0])], []
        for before, step, after in zip(reason.nodes, reason.steps, reason.nodes[1:], strict=False):
            forward = min(step, int(self._index.inverses[step]))
            if forward < self._index.first_text_step:
                name = relations.names[forward] or relations.labels[forward]
            else:
                name = f"[{KIND_NAMES[forward - self._index.first_text_step]}]"
            parts += [f"-{name}->" if step == forward else f"<-{name}-", self._name(after)]
            if not has_text:
                head, tail = (before, after) if step == forward else (after, before)
                triples.append([entities[head], relations.labels[forward], entities[tail]])
        return {
            "path": " ".join(parts),
            "confidence": reason.confidence,
            "support": reason.support,
            "reached": reason.reached,
            "fixed": self._name(reason.fixed) if reason.fixed >= 0 else None,
        } | ({} if has_text else {"triples": triples})

    def _name(self, node: int) -> str:
        entities = self._graph.entities
        if node >= len(entities):
            return f'"{self._words[node - len(entities)]}"'
        return entities.names[node] or entities.labels[node]
