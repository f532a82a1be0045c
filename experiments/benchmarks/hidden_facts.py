"""Checks from outside what kgjax says of itself: facts are hidden before it sees the graph.

    python -m experiments.benchmarks.hidden_facts --graphs=umls,codex-s,wn18rr
    python -m experiments.benchmarks.hidden_facts --graphs=umls,facts.csv --hidden=0.5

Each graph's splits are pooled, a share of its facts is hidden with their mirror images, and the
default model is trained on the rest. The hidden facts then judge its metrics and probabilities.
"""

import sys
from typing import Any

import numpy as np
from absl import flags

import kgjax
from experiments.cli import output
from experiments.cli.command import Command
from kgjax.answers.best import Selection, best_answers
from kgjax.answers.known import never_offered
from kgjax.data.mirrors import find_mirrors
from kgjax.data.names import dataset_name
from kgjax.evaluation.ranks import rank

type Triple = tuple[str, str, str]

_COVERAGE = 0.9
_SUGGESTIONS, _FIFTHS = 500, 5
# An answer set can hold every entity, which bounds how many are asked for at once.
_ASKED_AT_ONCE = 256


def hide(graph: str, share: float, seed: int) -> tuple[kgjax.Dataset, list[Triple]]:
    """The graph without a random `share` of its facts, as kgjax splits it, and those facts."""
    whole = kgjax.load_dataset(graph, holdout=0)
    canonical = find_mirrors(whole.train, len(whole.relations)).canonical(whole.train)
    distinct, facts = np.unique(canonical, axis=0, return_inverse=True)
    is_hidden = (np.random.default_rng(seed).permutation(len(distinct)) < share * len(distinct))[
        facts
    ]

    def labelled(triples: np.ndarray) -> list[Triple]:
        return [(whole.entities[h], whole.relations[r], whole.entities[t]) for h, r, t in triples]

    text = list(zip(whole.entities, whole.entity_names, whole.entity_descriptions, strict=True))
    has_text = any(whole.entity_names + whole.entity_descriptions)
    data = kgjax.load_dataset(
        labelled(whole.train[~is_hidden]),
        columns="1,2,3",
        split_seed=seed,
        entities=text if has_text else None,
    )
    return data, labelled(whole.train[is_hidden])


def ranking(model: kgjax.Model, hidden: list[Triple]) -> dict[str, Any]:
    """The reported test MRR, and the MRR and answer sets' coverage on the `hidden` facts.

    A hidden fact can be asked only if the file still has its labels.
    """
    entities, relations = set(model.entities), set(model.relations)
    hidden = [x for x in hidden if {x[0], x[2]} <= entities and x[1] in relations]
    heads, kinds, tails = zip(*hidden, strict=True)
    entity_ids, relation_ids = model.graph.entities.ids, model.graph.relations.ids
    triples = np.stack([entity_ids(heads), relation_ids(kinds), entity_ids(tails)], 1)
    queries, answers = model.graph.queries(triples)
    ranks = rank(model.scorer, queries, answers, never_offered(model.data)).filtered

    covered = 0
    for some in np.array_split(np.arange(len(answers)), -(-len(answers) // _ASKED_AT_ONCE)):
        sets = best_answers(model, queries.take(some), Selection(coverage=_COVERAGE))
        covered += int((sets.entities == answers[some[sets.indices]]).sum())
    return {
        "hidden triples": len(hidden),
        "reported MRR": kgjax.evaluate(model)["filtered"]["mrr"],
        "hidden MRR": float(np.mean(1 / ranks)),
        "90% sets hold": covered / len(answers),
    }


def suggestions(model: kgjax.Model, hidden: list[Triple], share: float) -> list[dict[str, Any]]:
    """For each fifth of the best suggestions: the share that were hidden, the mean probability
    stated with the true `share` missing, and the mean ends of the default's range."""
    told, untold = (model.suggest(top=_SUGGESTIONS, missing=x) for x in (share, None))
    hidden_facts = set(hidden)
    columns = {
        "were hidden": [_triple(row) in hidden_facts for row in told],
        "stated": [row["probability"] for row in told],
        "range from": [row["probability"] for row in untold],
        "to": [row["probability_high"] for row in untold],
    }
    fifths = np.array_split(np.array(list(columns.values()), float), _FIFTHS, axis=1)
    return [
        {"fifth": number} | dict(zip(columns, fifth.mean(1).tolist(), strict=True))
        for number, fifth in enumerate(fifths, 1)
    ]


def _triple(row: dict[str, Any]) -> Triple:
    return row["head"], row["relation"], row["tail"]


def define(options: flags.FlagValues) -> None:
    graphs = ["umls", "codex-s", "wn18rr"]
    flags.DEFINE_list("graphs", graphs, "Built-in names, files or folders.", options)
    flags.DEFINE_float("hidden", 0.1, "The share of the facts to hide.", 0.01, 0.9, options)
    flags.DEFINE_integer(
        "seed", 0, "Chooses the hidden facts and the split.", 0, flag_values=options
    )
    output.define_format(options)


def run(options: flags.FlagValues) -> None:
    rows = []
    for graph in options.graphs:
        data, hidden = hide(graph, options.hidden, options.seed)
        output.note(f"Training on {graph} without {len(hidden):,} of its triples.")
        model = kgjax.train(data)
        if model.uncalibrated:
            raise kgjax.KgjaxError(model.uncalibrated)
        name = {"graph": dataset_name(graph)}
        rows.append(name | ranking(model, hidden))
        rows += [name | fifth for fifth in suggestions(model, hidden, options.hidden)]
    output.results(options.format, rows)


main = Command(__doc__, define, run)

if __name__ == "__main__":
    sys.exit(main())
