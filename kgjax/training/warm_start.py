"""Starting from another model's weights: every part that matches, with rows matched by label."""

from typing import TYPE_CHECKING

import numpy as np

from kgjax.data.dataset import Dataset
from kgjax.errors import KgjaxError
from kgjax.graph.answers import contains
from kgjax.graph.vocabulary import renumbered
from kgjax.model.embedding import EmbeddingScorer
from kgjax.model.network import Network, Sizes, memory_for
from kgjax.model.transfer import Transfer
from kgjax.model.weights import Weights

if TYPE_CHECKING:
    from kgjax.config import Config


class WarmStart:
    """Called on a run's new host weights, overwrites them with the first seed's of `source`.

    Attributes:
      note: says what it restores.
    """

    def __init__(self, source: EmbeddingScorer, data: Dataset, config: Config) -> None:
        if source.config.dim != config.dim:
            raise KgjaxError(
                f"The init_from model has dim={source.config.dim}, and this one dim={config.dim}: "
                f"set dim={source.config.dim}."
            )
        network = Network.of(config, Sizes.of(data.graph, memory_for(config, data.graph)))
        self._transfer = Transfer(source.network, source.graph, network, data.graph)
        entities, relations = self._transfer.entities, self._transfer.relations
        if (entities < 0).all():
            raise KgjaxError("The init_from model shares no entity label with this data.")
        held_out = renumbered(np.concatenate([data.valid, data.test]), entities, relations)
        if leaked := int(contains(source.graph.triples, held_out[(held_out >= 0).all(1)]).sum()):
            raise KgjaxError(
                f"The init_from model was trained on {leaked:,} of this data's held-out triples, "
                "which would inflate the metrics: start from a model with the same split, "
                "or set holdout=0."
            )
        self._weights = _matching(source, network)
        stages = sorted({name.partition("s_")[0] for name in self._weights.network})
        self.note = (
            f"Starting from the embeddings of {(entities >= 0).sum():,} of {len(entities):,} "
            f"entities and {(relations >= 0).sum():,} of {len(relations):,} relations"
            + (f", and from the matching weights of the {', '.join(stages)}." if stages else ".")
        )

    def __call__(self, new: Weights) -> None:
        self._transfer.copy(self._weights, new)


def _matching(source: EmbeddingScorer, target: Network) -> Weights:
    """The source's weights, without those of a stage that the target has of another kind.

    The embeddings are taken before any stage that both have, so that none is applied twice.
    """
    _, weights, vectors = source.members[0]
    own = source.network
    if not (own.encoder.encodes() and target.encoder.encodes()):
        before = {
            name: x._replace(vector=x.mean) if name in own.latents and name in target.latents else x
            for name, x in vectors._asdict().items()
        }
        weights = weights.with_vectors(vectors._replace(**before))
    shared = {f"latents_{table}" for table in target.latents}
    shared |= {
        x for x in ("encoder", "decoder") if type(getattr(own, x)) is type(getattr(target, x))
    }
    return weights._replace(
        network={name: x for name, x in weights.network.items() if name in shared},
        batch_stats={name: x for name, x in weights.batch_stats.items() if name in shared},
    )
