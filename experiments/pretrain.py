"""Pretrains the ranking network that `instant` uses, and that every other ranker starts from.

    python -m experiments.pretrain --graphs=codex-s,umls,my/graph --overwrite

It hides some facts of many random views of public and generated graphs, and learns to find them.
It reads only the graphs' training triples. By default it replaces the weights in the package.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from absl import flags

import kgjax
from experiments.cli import answering, downloads, output
from experiments.cli.command import Command
from experiments.pretraining import generated, views
from kgjax.core import compilation, ownership, storage
from kgjax.graph.graph import Graph
from kgjax.paths.text_links import NO_TEXT
from kgjax.presets import INSTANT
from kgjax.ranker import pretrained
from kgjax.ranker.evidence import GraphEvidence
from kgjax.ranker.features import feature_names, is_hidden
from kgjax.ranker.lists import Collector
from kgjax.ranker.network import FROM_RANDOM, fit_network, new_network
from kgjax.ranker.settings import Reranking

_MOST_HIDDEN = 500


def _tasks(
    graphs: list[np.ndarray], count: int, generated_share: float, seed: int
) -> Iterator[tuple[Graph, np.ndarray]]:
    """Views, each with its hidden triples. A graph with more entities gives more of them."""
    sizes = np.sqrt([triples[:, ::2].max() for triples in graphs])
    for i in range(count):
        random = np.random.default_rng([seed, i])
        if random.random() < generated_share:
            triples = generated.generate(random)
        else:
            triples = graphs[random.choice(len(graphs), p=sizes / sizes.sum())]
        yield views.hide(views.view(triples, random), _MOST_HIDDEN, random)


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_list("graphs", None, "Built-in names, folders or files.", options)
    flags.DEFINE_integer("views", 320, "How many views, of all graphs.", 1, flag_values=options)
    flags.DEFINE_float("generated", 0.45, "The share that are generated.", 0, 1, options)
    flags.DEFINE_integer("epochs", 3, "Passes over their shortlists.", 1, flag_values=options)
    flags.DEFINE_integer("seed", 0, "Of the views and the fitting.", 0, flag_values=options)
    flags.DEFINE_string("output", None, "A file to write, in place of the package's.", options)
    answering.define_overwrite(options, "weights")


def run(options: flags.FlagValues) -> None:
    path = pretrained.WEIGHTS if options.output is None else answering.path(options.output)
    ownership.require_free(path, options.overwrite)
    compilation.use_cache()
    with downloads.shown() as progress:
        loaded = [kgjax.load_dataset(name, progress=progress) for name in options.graphs]
    settings = Reranking.of(kgjax.Config(model=INSTANT))
    names = [x for x in feature_names(0) if not is_hidden(x, settings.hidden_groups)]
    collector = Collector(2 * _MOST_HIDDEN * options.views, settings.shortlist, names)
    tasks = _tasks([x.train for x in loaded], options.views, options.generated, options.seed)
    for i, (graph, hidden) in enumerate(tasks, 1):
        output.note(f"View {i} of {options.views}: {graph}, and {len(hidden)} hidden.")
        if len(hidden):
            collector.add(GraphEvidence(graph, settings, NO_TEXT), [], hidden)
    lists = collector.lists()
    output.note(f"Fitting on {len(lists.labels):,} shortlists.")
    network = new_network(lists, settings.rerank_width, options.seed)
    network = fit_network(network, lists, options.epochs, FROM_RANDOM, options.seed)
    recipe: dict[str, Any] = {x: options[x].value for x in ("views", "generated", "epochs", "seed")}
    document = recipe | {"graphs": [x.name for x in loaded], "features": names}
    storage.write_archive(path, "network", network.to_arrays(), document)
    output.note(f"Wrote {path}.")


main = Command(__doc__, define, run, required=("graphs",))

if __name__ == "__main__":
    sys.exit(main())
