"""Measures what each group of features adds to a re-ranker, and the speed of walking paths.

python -m experiments.benchmarks.evidence --workdir=runs/fb15k-237-auto --tested=direct,text
"""

import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from absl import flags

import kgjax
from experiments.cli import answering, output, progress
from experiments.cli.command import Command
from kgjax.answers.model import Model
from kgjax.core.settings import unknown
from kgjax.evaluation import metrics
from kgjax.model.scorer import Scorer
from kgjax.paths import rules as path_rules
from kgjax.paths.walks import new_walk
from kgjax.ranker.evidence import GraphEvidence
from kgjax.ranker.features import FEATURE_GROUPS
from kgjax.ranker.fitting import RankerTrainer

_WALKED_RELATIONS, _WALKED_SOURCES = 8, 256


def groups(model: Model, tested: list[str]) -> Iterator[dict[str, Any]]:
    """Fits the network again on the same shortlists, blind to one group at a time."""
    with progress.Display() as show:
        trainer = RankerTrainer(model.data, model.config, kgjax.Config, None, show)
        training = trainer.training_set(model.embedding)

    def row(name: str, scorer: Scorer, splits: list[str]) -> dict[str, Any]:
        found: dict[str, Any] = {"features": name, "valid_mrr": None, "test_mrr": None}
        for split in splits:
            triples = metrics.unfitted(model.scorer, model.data, split)
            ranks = metrics.rank_split(scorer, model.data, split, triples)
            found[f"{split}_mrr"] = metrics.metrics(ranks.filtered)["mrr"]
        output.note(str(found))
        return found

    both = ["valid", "test"] if tested else ["valid"]
    yield row("no re-ranker", model.embedding, both)
    yield row("all", model.scorer, both)
    for group in FEATURE_GROUPS:
        blind = trainer.fit_ranker(training, [group])
        yield row(f"without {group}", blind, both if group in tested else ["valid"])


def walking(evidence: GraphEvidence) -> dict[str, Any]:
    """Milliseconds for a source to follow and count all its relation's rules, on one thread.

    SciPy multiplies the frontiers of all the sources at once. It neither bounds a frontier nor
    keeps paths simple.
    """
    index, rules = evidence.index, evidence.rules
    sizes, nodes = np.diff(index.starts), len(index.signatures)
    steps, owners = np.repeat(index.steps, sizes), np.repeat(index.owners, sizes)
    matrices = [
        scipy.sparse.csr_array(
            (np.ones(own.sum(), "f4"), (owners[own], index.members[own])), (nodes, nodes)
        )
        for own in (steps == step for step in range(len(index.inverses)))
    ]
    walk, totals = new_walk(index), np.zeros(len(rules.paths), path_rules.TOTALS)
    path_rules.count_from(index, rules, walk, 0, np.zeros(0, np.int64), totals)
    seconds, count, random = np.zeros(2), 0, np.random.default_rng(0)
    for relation in random.choice(steps[steps < index.first_text_step], _WALKED_RELATIONS).tolist():
        sources = random.permutation(index.owners[index.steps == relation])[:_WALKED_SOURCES]
        began = time.perf_counter()
        path_rules.count_from(index, rules, walk, relation, sources.astype(np.int64), totals)
        middle = time.perf_counter()
        frontiers = [scipy.sparse.eye_array(nodes, dtype="f4", format="csr")[sources]]
        answers = frontiers[0] @ matrices[relation]
        for rule in range(*rules.starts[relation : relation + 2]):
            length = rules.lengths[rule]
            frontiers[length:] = [frontiers[length - 1] @ matrices[rules.paths[rule, length - 1]]]
            totals[rule] = frontiers[-1].nnz, frontiers[-1].multiply(answers).nnz, 0, 0
        seconds += middle - began, time.perf_counter() - middle
        count += len(sources)
    return dict(zip(("numba_ms", "scipy_ms"), (1000 * seconds / count).tolist(), strict=True))


def define(options: flags.FlagValues) -> None:
    answering.define_model(options)
    flags.DEFINE_enum("only", "groups", ["groups", "walking"], "What to measure.", options)
    flags.DEFINE_list("tested", [], "The groups whose absence is also scored on test.", options)
    output.define_format(options)


def run(options: flags.FlagValues) -> None:
    for group in set(options.tested) - set(FEATURE_GROUPS):
        raise unknown("group", group, FEATURE_GROUPS)
    model = answering.load(options)
    if model.ranker is None:
        raise kgjax.KgjaxError(f"The model in {options.workdir} has no re-ranker.")
    if options.only == "walking":
        output.results(options.format, [walking(model.ranker.evidence)])
    else:
        output.results(options.format, list(groups(model, options.tested)))


main = Command(__doc__, define, run, required=("workdir",))

if __name__ == "__main__":
    sys.exit(main())
