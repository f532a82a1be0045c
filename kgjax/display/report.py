"""One self-contained HTML page on a model and its training."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kgjax.calibration import reliability
from kgjax.display import charts, figures, markup
from kgjax.display.headings import HEADINGS, first_seed_note, reranking_notes
from kgjax.display.markup import image, table, text
from kgjax.evaluation.division import fixed_sample
from kgjax.evaluation.metrics import measure
from kgjax.graph import neighbours

if TYPE_CHECKING:
    from kgjax.answers.model import Model
    from kgjax.runs.workdir import History

_MAPPED_ENTITIES = 6000
_CHECKED_SCORES = 2**30
_SAMPLE_QUERIES = 8
_SAMPLE_ANSWERS = 3
_EXTREMES = 5


def page(model: Model, history: History = ()) -> str:
    """The page. It measures the test split, or validation if there is no test."""
    data = model.data
    split = next((name for name in ("test", "valid") if len(data.split(name))), None)
    seeds = ", ".join(map(str, model.seeds))
    summary = (
        f"{len(data.entities):,} entities, {len(data.relations):,} relations, and "
        f"{len(data.train):,} / {len(data.valid):,} / {len(data.test):,} training / validation / "
        f"test triples. {'The ensemble of seeds' if len(model.seeds) > 1 else 'Seed'} {seeds}."
    )
    with figures.style():
        sections = {
            "Learning": _learning([row for row in history if row["seed"] in model.seeds]),
            "Accuracy": _accuracy(model, split),
            "Reliability": _reliability(model, split),
            "Neighbour coverage": _coverage(model),
            "Latent space": _latent_space(model),
            "Sample predictions": _predictions(model, split),
            "Settings": _settings(model),
        }
        if not model.has_embedding:
            del sections["Learning"], sections["Latent space"]
        parts = [x for title, own in sections.items() for x in (text("h2", title), *own)]
    return markup.document(f"{model.config.model} on {data.name}", [text("p", summary), *parts])


def _learning(history: History) -> Iterator[str]:
    if history:
        yield image(charts.learning_curves(history), "Learning curves")
    else:
        yield text("p", "This model was saved without its history.")


def _accuracy(model: Model, split: str | None) -> Iterator[str]:
    if split is None:
        yield text("p", "Every triple was used for training, so none is left to measure with.")
        return
    data = model.data
    found = measure(model.scorer, data, split)

    def row(group: Mapping[str, Any], ranking: str = "filtered") -> dict[str, Any]:
        measures = {heading: group[ranking][name] for name, heading in HEADINGS.items()}
        return {"queries": group["queries"], **measures}

    yield text(
        "p",
        f"Both ends of each {split} triple, ranked against all entities. Filtered ranks, which "
        "the other tables use, leave out the query's other known answers.",
    )
    yield from (text("p", note) for note in reranking_notes({split: found}))
    yield table([{"ranking": x, **row(found, x)} for x in ("filtered", "raw")])
    names = dict(zip(data.relations, data.relation_names, strict=True))
    for kind in ("direction", "category", "relation"):
        groups = list(found[f"by_{kind}"].items())
        if kind == "relation":
            groups.sort(key=lambda item: -item[1]["queries"])
            groups = [(_spelled(label, names[label]), group) for label, group in groups]
        yield text("h3", f"By {kind}")
        yield table([{kind: label, **row(group)} for label, group in groups])


def _spelled(label: str, name: str) -> str:
    return f"{name} ({label})" if name and name != label else label


def _reliability(model: Model, split: str | None) -> Iterator[str]:
    calibration, scorer, data = model.calibration, model.scorer, model.data
    if calibration is None or split is None:
        yield text("p", str(model.uncalibrated))
        return
    most = max(_CHECKED_SCORES // (2 * len(data.entities)), 100)
    queries = reliability.check_queries(scorer, calibration, data, split, most_triples=most)
    checks = {"best answers": queries}
    caveat = " These triples fitted the probabilities." if split == "valid" else ""
    yield text(
        "p",
        f"On {queries['queries']:,} {split} queries, 90% answer sets hold the answer "
        f"{queries['covered']:.1%} of the time, and their median size is "
        f"{queries['median_size']:,.0f}. Each point is a tenth of the cases, with its 95% "
        f"interval; on the diagonal, probabilities mean what they say.{caveat}",
    )
    if triples := reliability.classify_split(scorer, calibration, data, split):
        checks["verified triples"] = triples
        yield text(
            "p",
            f"On {triples['true_triples']:,} true and {triples['false_triples']:,} verified false "
            f"triples: accuracy {triples['accuracy']:.3f}, F1 {triples['f1']:.3f}, Brier score "
            f"{triples['brier']:.3f}.",
        )
    yield image(charts.reliability_diagrams(checks), "Reliability diagram")


def _coverage(model: Model) -> Iterator[str]:
    coverage = neighbours.coverage(model.graph, matching=model.config.matching)
    yield text(
        "p",
        f"{coverage} Topological neighbours share a training triple; semantic ones have the name "
        "of one in the description of the other.",
    )
    yield image(charts.neighbour_coverage(coverage), "Entities by number of neighbours")


def _latent_space(model: Model) -> Iterator[str]:
    rows = fixed_sample(len(model.entities), _MAPPED_ENTITIES)
    vectors = model.embedding.members[0].vectors.entity.vector[rows]
    posterior, degrees = model.embedding.posterior("entity", rows), model.graph.roles.degrees[rows]
    sentences = [
        f"{len(rows):,} of {len(model.entities):,} entities.",
        None if posterior else "This model's entities are points, with no posterior.",
        first_seed_note(model.seeds),
    ]
    yield text("p", " ".join(filter(None, sentences)))
    yield image(charts.latent_map(vectors, posterior, degrees), "Map of the entities")
    if posterior:
        order = np.argsort(posterior["spread"])
        yield text("h3", "The most and the least certain of them")
        yield table(
            [
                {
                    "entity": _spelled(model.entities[rows[i]], model.data.entity_names[rows[i]]),
                    "spread": float(posterior["spread"][i]),
                    "component": int(posterior["component"][i]),
                    "degree": int(degrees[i]),
                }
                for i in dict.fromkeys([*order[:_EXTREMES], *order[-_EXTREMES:]])
            ]
        )


def _predictions(model: Model, split: str | None) -> Iterator[str]:
    data = model.data
    triples = data.split(split or "train")
    heads, relations, _ = triples[fixed_sample(len(triples), _SAMPLE_QUERIES)].T
    rows = []
    for head, relation in dict.fromkeys(zip(heads, relations, strict=True)):
        trained = int(((data.train[:, 0] == head) & (data.train[:, 1] == relation)).sum())
        query: dict[str, Any] = {"head": data.entities[head], "relation": data.relations[relation]}
        found = model.predict(**query, top=trained + _SAMPLE_ANSWERS, include_known=True)
        for i, row in enumerate([x for x in found if x["known"] != "train"][:_SAMPLE_ANSWERS]):
            rows.append(
                {x: "" if i else row[f"{x}_name"] or row[x] for x in ("head", "relation")}
                | {"tail": row["tail_name"] or row["tail"]}
                | {x: row[x] for x in ("score", "probability", "known") if x in row}
            )
    yield text(
        "p",
        "The best tails that training does not give, for some random queries. A held-out fact is "
        "marked with its split. Any other's probability is the chance that it is the missing "
        "answer, if the query still has one.",
    )
    yield table(rows)


def _settings(model: Model) -> Iterator[str]:
    settings = model.config.to_dict().items()
    rows = [{"setting": name, "value": str(value)} for name, value in settings]
    yield f"<details>{text('summary', 'Every setting')}{table(rows)}</details>"
