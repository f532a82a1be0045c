"""All that is counted on a training graph ahead of any query, and its stored form."""

from typing import Any, NamedTuple

import numpy as np

from kgjax.graph import graph as facts
from kgjax.paths.adjacency import Graph, build_graph
from kgjax.paths.rules import Rules, mine
from kgjax.paths.text import Text
from kgjax.ranker.ease import Alike, fit_alike
from kgjax.ranker.settings import Reranking


class Counts(NamedTuple):
    """With the training triples, this is all that describing a query takes."""

    text: Text
    rules: Rules
    alike: Alike

    def to_arrays(self) -> dict[str, Any]:
        """Nested arrays, for storage."""
        words = np.frombuffer(" ".join(self.text.words).encode(), np.uint8)
        text = {"triples": self.text.triples, "words": words}
        return {"text": text, "rules": self.rules._asdict(), "alike": self.alike._asdict()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Counts:
        """The inverse of `to_arrays`."""
        words = arrays["text"]["words"].tobytes().decode()
        text = Text(arrays["text"]["triples"], words.split(" ") if words else [])
        return cls(text, Rules(**arrays["rules"]), Alike(**arrays["alike"]))


def graph_of(data: facts.Graph, text: Text) -> Graph:
    """The graph of the training triples and the text."""
    return build_graph(data.triples, len(data.entities), len(data.relations), text)


def count_graph(data: facts.Graph, text: Text, config: Reranking) -> Counts:
    """Mines the rules and fits the linear model. It reads no triple outside training."""
    graph = graph_of(data, text)
    rules = mine(graph, data.triples, config.path_length, config.path_rules)
    return Counts(text, rules, fit_alike(graph))
