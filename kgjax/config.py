"""Every setting of a model and its training, declared once."""

import dataclasses
from typing import Any

from kgjax.core.settings import Setting, by_name_only, conflict, setting, unknown
from kgjax.errors import KgjaxError
from kgjax.presets import PRESETS

_OPTIMIZERS = ("adagrad", "adam", "sgd")
LONGEST_PATH = 6
EVIDENCE = (
    "scores",
    "similarity",
    "paths",
    "rules",
    "linear",
    "neighbours",
    "degrees",
    "direct",
    "text",
)
_RATE = {"below": 1, "traced": True}
# A candidate that is fused with its memory costs as much as a query, so each query gets few.
_FEW_NEGATIVES = 4


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """A setting that is not given comes from the `model` preset, or else from its default."""

    model: str = setting("auto", "The preset to start from.", choices=tuple(PRESETS))
    dim: int = setting(256, "Real numbers in each entity and relation vector.", minimum=1)
    init_scale: float = setting(0.1, "Standard deviation of new embeddings.", positive=True)
    init_from: str = setting("", "A stored model whose embeddings to start from, matched by label.")
    unit_norm: bool = setting(False, "Scale each entity's embedding to length 1.")
    dropout: float = setting(0.0, "Dropout on a query's entity and relation vectors.", **_RATE)

    encoder: str = setting("lookup", "How entities become vectors: lookup, rgcn, memory or cbow.")
    encoder_dropout: float = setting(
        0.0, "Dropout on each R-GCN layer's output, or on the memory's read.", **_RATE
    )
    hide_targets: bool = setting(
        True, "Keep the triples being scored out of the R-GCN's graph and the neighbour lists."
    )

    rgcn_layers: int = setting(2, "R-GCN layers.", minimum=1)
    rgcn_weights: str = setting(
        "diagonal",
        "The form of each relation's R-GCN weight.",
        choices=("diagonal", "block", "basis", "full"),
    )
    rgcn_blocks: int = setting(16, "Blocks in a block-diagonal weight; divides dim.", minimum=1)
    rgcn_bases: int = setting(8, "Matrices that basis weights combine.", minimum=1)
    normalisation: str = setting(
        "in_degree",
        "Divide messages by the receiver's degree, or symmetrically within each relation.",
        choices=("in_degree", "symmetric"),
    )
    residual: bool = setting(True, "Add each R-GCN layer's input to its output.")
    subgraph: str = setting(
        "auto",
        "How a step samples the R-GCN's graph: uniformly, breadth first, or from the edges around "
        "the batch. auto is uniform, and local on graphs of over 8 x subgraph_edges triples.",
        choices=("auto", "uniform", "bfs", "local"),
    )
    subgraph_edges: int = setting(65_536, "Most triples in a step's graph.", minimum=1)
    subgraph_entities: int = setting(5000, "Entities that breadth-first search takes.", minimum=2)
    edge_dropout: float = setting(
        0.0, "Share of the sampled triples hidden from the R-GCN.", **_RATE
    )

    memory: str = setting(
        "both",
        "What the memory holds: neighbours of one kind or both, or description words.",
        choices=("both", "topological", "semantic", "words"),
    )
    memory_size: int = setting(10, "Most neighbours or words per entity (K).", minimum=1)
    tie_memory: bool = setting(
        False, "Neighbours are read as their own entity vectors, not from a table of their own."
    )
    matching: str = setting(
        "phrase",
        "A name occurs in a description as a whole phrase, or as words in any order.",
        choices=("phrase", "words"),
    )
    hops: int = setting(1, "Attention hops over the memory (L).", minimum=1)
    attention: str = setting(
        "dot",
        "Scaled dot-product attention, or NKGE's additive form, which barely sees the query.",
        choices=("dot", "additive"),
    )
    fusion: str = setting(
        "query",
        "Fuse the memory into the query entity only, or into the candidates too. both implies a "
        f"memory encoder, and {_FEW_NEGATIVES} negatives that are not shared.",
        choices=("query", "both"),
    )
    gate: str = setting(
        "context",
        "The gate is the entity's own, or also sees the relation and the memory's read.",
        choices=("context", "entity"),
    )

    latent: str = setting(
        "none",
        "Entities are points, or have a Gaussian posterior. A mixture, a flow or latent "
        "relations imply gaussian.",
        choices=("none", "gaussian"),
    )
    mixture_components: int = setting(1, "Learned Gaussians in the prior.", minimum=1)
    flow_layers: int = setting(0, "Inverse autoregressive flow layers after the posterior.")
    flow_hidden: int = setting(16, "Hidden units in each flow layer.", minimum=1)
    latent_relations: bool = setting(False, "Relations are latent variables too.")
    kl_weight: float = setting(
        0.1, "Beta: the mean KL is weighted by beta x entities / training queries.", traced=True
    )
    kl_warmup: float = setting(
        0.8, "The share of the steps over which the KL's weight rises, quadratically.", below=1
    )

    decoder: str = setting("complex", "The score: distmult, complex, transe, rotate or conve.")
    norm: int = setting(2, "TransE's and RotatE's distance: L1 or L2.", choices=(1, 2))
    distance_scale: float = setting(8.0, "What distances are multiplied by.", positive=True)
    filters: int = setting(4, "ConvE's 3 x 3 filters.", minimum=1)
    feature_dropout: float = setting(0.0, "Dropout on ConvE's channels.", **_RATE)
    hidden_dropout: float = setting(0.3, "Dropout on ConvE's projection.", **_RATE)
    passthrough: bool = setting(
        False,
        "ConvE starts by passing its inputs through to the query, which it centres. "
        "It then learns in far fewer steps.",
    )

    objective: str = setting(
        "softmax", "The loss.", choices=("softmax", "bce", "margin", "self_adversarial")
    )
    negatives: int = setting(
        256, "Sampled negatives per query. 0 scores all entities (full softmax, or 1-N)."
    )
    shared_negatives: bool = setting(
        True, "Queries share their negatives. Otherwise each draws its own non-facts."
    )
    negative_group: int = setting(
        512,
        "Most queries that share one set of negatives; a larger batch draws several.",
        minimum=1,
    )
    negative_power: float = setting(
        0.5, "Negatives are drawn in proportion to degree to this power; 0 is uniform.", below=4
    )
    source_negative: bool = setting(False, "Add each query's own entity to its shared negatives.")
    neighbour_negative: float = setting(
        0.0,
        "Add a random neighbour of each query's entity to its shared negatives. In a softmax it "
        "stands for all the neighbours, times this weight.",
    )
    bernoulli: bool = setting(
        False, "Ask each triple in one direction, chosen by Bernoulli sampling, not in both."
    )
    margin: float = setting(
        6.0, "The margin loss's margin, and a distance's offset under a sigmoid.", traced=True
    )
    softmax_margin: float = setting(
        0.0, "Taken off the answer's score in a softmax over sampled negatives.", traced=True
    )
    temperature: float = setting(1.0, "Sharpness of the self-adversarial weights.", traced=True)
    label_smoothing: float = setting(0.0, "Label smoothing of the bce objective.", **_RATE)
    n3: float = setting(0.0, "N3 penalty on each query's three vectors.", traced=True)
    dura: float = setting(
        0.0, "Penalty on the squared lengths of each query vector and its answer.", traced=True
    )
    penalty_cap: float = setting(
        -1.0,
        "n3 and dura take at most this share of the loss's gain over chance; 0 is no limit. "
        "-1 is 0.25 with Adagrad on a large, sparse graph, and otherwise 0.",
        minimum=-1,
        below=1,
    )
    l2: float = setting(0.0, "Penalty on the squares of the parameters a step reads.", traced=True)
    relation_weight: float = setting(
        0.0, "Weight of the loss for predicting the relation from head and tail.", traced=True
    )

    optimizer: str = setting("adagrad", "Optimiser of the embeddings.", choices=_OPTIMIZERS)
    learning_rate: float = setting(
        0.2, "The embeddings' learning rate.", positive=True, traced=True
    )
    network_optimizer: str = setting("adam", "Optimiser of all other weights.", choices=_OPTIMIZERS)
    network_learning_rate: float = setting(
        0.003, "Learning rate of all other weights.", positive=True, traced=True
    )
    schedule: str = setting(
        "cosine",
        "The learning rates fall to zero over the epochs, or stay constant.",
        choices=("cosine", "constant"),
    )
    warmup: float = setting(
        -1.0,
        "The share of the steps over which the learning rates rise, quadratically. "
        "-1 is 0.5 with Adagrad on a large, sparse graph, and otherwise 0.",
        minimum=-1,
        below=1,
    )
    clip_norm: float = setting(0.0, "Clip gradients to this global norm; 0 does not clip.")
    batch_size: int = setting(0, "Triples per step, over all devices; 0 chooses by graph size.")
    epochs: int = setting(0, "Most passes over the training triples; 0 derives them from steps.")
    steps: int = setting(
        3000, "With epochs=0, train for about this many steps, within 3 to 200 epochs.", minimum=1
    )
    validate_every: int = setting(0, "Epochs between validations; 0 makes about ten in a run.")
    patience: int = setting(5, "Stop after this many validations with no gain; 0 never stops.")
    valid_triples: int = setting(
        2000, "Early stopping ranks a fixed sample of at most this many triples.", minimum=1
    )
    seeds: tuple[int, ...] = setting((0,), "One model is trained per seed, in one program.")

    rerank: bool = setting(
        False,
        "Re-order each query's best candidates by path evidence. "
        "Giving shortlist or a rerank_ setting implies it.",
    )
    rerank_if_better: bool = setting(
        False, "Keep the re-ranker only if it helps on validation triples it was not fitted on."
    )
    rerank_with: str = setting(
        "", "Presets to train beside the model, whose scores the re-ranker sees too: A,B."
    )
    rerank_without: str = setting(
        "", f"Groups of features that the re-ranker does not see, from: {', '.join(EVIDENCE)}."
    )
    rerank_folds: int = setting(
        -1,
        "Folds of the training triples that also fit the re-ranker; each trains the models again. "
        "-1 chooses up to 4 by the size of validation.",
        minimum=-1,
        below=33,
    )
    rerank_width: int = setting(64, "Hidden units in the re-ranker's first layer.", minimum=1)
    rerank_epochs: int = setting(5, "Passes over the re-ranker's shortlists.", minimum=1)
    shortlist: int = setting(
        100, "Candidates that are re-ranked, per query.", minimum=2, below=1025
    )
    path_length: int = setting(4, "Most steps in a path.", minimum=1, below=LONGEST_PATH + 1)
    path_rules: int = setting(
        150, "Most path rules per relation and direction.", minimum=1, below=10_001
    )

    parallel_seeds: int = setting(0, "Most seeds trained at once, to save memory; 0 is all.")
    shard_table: bool = setting(False, "Split the entity tables by rows across the devices.")
    precision: str = setting(
        "float32",
        "Precision of training's matrix products. Parameters, sums and ranking stay float32.",
        choices=("float32", "bfloat16"),
    )

    def __post_init__(self) -> None:
        given = {
            name: declared.checked(name, getattr(self, name))
            for name, declared in SETTINGS.items()
            if not isinstance(getattr(self, name), Setting)
        }
        values = {name: declared.default for name, declared in SETTINGS.items()}
        values |= PRESETS[given.get("model", values["model"])]
        values |= _implied(given, values) | given
        for name, value in values.items():
            object.__setattr__(self, name, value)
        self._refuse_conflicts()

    def _refuse_conflicts(self) -> None:
        advisers = [name for name, preset in PRESETS.items() if not preset.get("rerank")]
        for setting_name, choices in (("rerank_with", advisers), ("rerank_without", EVIDENCE)):
            for name in listed(getattr(self, setting_name)):
                if name not in choices:
                    raise unknown(setting_name, name, choices)
        if self.latent == "none" and _needs_latent(self.to_dict()):
            raise conflict(
                "latent=none leaves nothing for mixture_components, flow_layers or "
                "latent_relations to act on",
                {"latent": "gaussian"},
                self._changes_to(_NO_LATENT),
            )
        if self.tie_memory and self.memory == "words":
            raise conflict(
                "memory=words holds words, which have no entity vectors to tie",
                {"tie_memory": False},
                {"memory": "both"},
            )
        if self.shard_table and self.negatives == 0:
            raise conflict(
                "negatives=0 reads the whole entity table on every device, which defeats "
                "shard_table",
                {"negatives": SETTINGS["negatives"].default},
                {"shard_table": False},
            )
        self._refuse_both_kinds_of_negatives()

    def _refuse_both_kinds_of_negatives(self) -> None:
        """Queries share their negatives or draw their own, and some settings need one kind."""
        to_shared = self._changes_to({"fusion": "query", "shared_negatives": True})
        to_own = self._changes_to(
            {"shared_negatives": False, "source_negative": False, "neighbour_negative": 0}
        )
        if self.negatives == 0:
            to_own["negatives"] = _FEW_NEGATIVES
        if not to_shared or not to_own:
            return
        cause = "With shared_negatives=false each query draws its own negatives"
        if self.fusion == "both":
            cause = (
                "fusion=both makes candidates depend on the relation, so queries cannot share them"
            )
        if self.negatives == 0:
            cause += ", but negatives=0 scores all entities, which every query shares"
        elif self.source_negative or self.neighbour_negative:
            name = "source_negative" if self.source_negative else "neighbour_negative"
            cause += f", but {name} adds to the shared negatives"
        if self.fusion == "both" and self.negatives > _FEW_NEGATIVES:
            to_own["negatives"] = _FEW_NEGATIVES
        raise conflict(cause, to_own, to_shared)

    def _changes_to(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if getattr(self, name) != value}

    @classmethod
    def from_stored(cls, values: dict[str, Any]) -> Config:
        """The inverse of `to_dict`. A setting that was added since takes its default, whatever
        the preset now says, so that what was stored keeps its meaning."""
        return cls(**{name: declared.default for name, declared in SETTINGS.items()} | values)

    def to_dict(self) -> dict[str, Any]:
        """Every setting's value."""
        return dataclasses.asdict(self)

    @by_name_only
    def replace(self, **changes: Any) -> Config:
        """These settings with `changes`. To start from another preset, make a new `Config`."""
        if changes.get("model", self.model) != self.model:
            raise KgjaxError("replace() cannot change the preset: use Config(model=...).")
        values = self.to_dict()
        return Config(**values | _implied(changes, values) | changes)


# The dataclass writes __init__, so it can be wrapped only now.
Config.__init__ = by_name_only(Config.__init__)  # type: ignore[method-assign]

SETTINGS: dict[str, Setting] = {
    field.name: field.default
    for field in dataclasses.fields(Config)
    if isinstance(field.default, Setting)
}
TRACED = tuple(name for name, declared in SETTINGS.items() if declared.traced)
RERANKING = tuple(name for name in SETTINGS if name.startswith(("rerank_", "shortlist", "path_")))

_NO_LATENT = {"mixture_components": 1, "flow_layers": 0, "latent_relations": False}


def listed(text: str) -> list[str]:
    """The distinct names in a setting that lists them with commas."""
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def _needs_latent(values: dict[str, Any]) -> bool:
    return any(values.get(name, off) != off for name, off in _NO_LATENT.items())


def _implied(given: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    """What the given settings mean for the others, above the `base` that they change."""
    implied: dict[str, Any] = {}
    if given.get("latent") == "none":
        implied |= _NO_LATENT
    elif _needs_latent(given):
        implied["latent"] = "gaussian"
    if any(name.startswith(("rerank_", "shortlist")) for name in given):
        implied["rerank"] = True
    if given.get("memory") == "words":
        implied["tie_memory"] = False
    if given.get("fusion") == "both":
        if base["encoder"] == "lookup":
            implied["encoder"] = "memory"
        if base["shared_negatives"] and "shared_negatives" not in given:
            implied |= {"shared_negatives": False, "negatives": _FEW_NEGATIVES}
    return implied
