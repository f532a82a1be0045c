"""Named models: each is the settings in which it differs from the defaults of `Config`."""

from typing import Any

# The one model that has no embeddings, and so is not trained.
INSTANT = "instant"

_BILINEAR = {"init_scale": 1e-3, "n3": 0.04}
_DISTANCE = {"init_scale": 0.03, "optimizer": "adam", "learning_rate": 0.005}
_TRANSE = {**_DISTANCE, "decoder": "transe", "dim": 128, "valid_triples": 1000}
_CONVE = {
    "decoder": "conve",
    "dim": 200,
    "init_scale": 0.05,
    "dropout": 0.2,
    "negatives": 1024,
    "n3": 0.02,
    "dura": 0.002,
    "optimizer": "adam",
    "learning_rate": 0.01,
}
_RGCN = {
    "encoder": "rgcn",
    "decoder": "distmult",
    "dim": 128,
    "init_scale": 0.03,
    "n3": 0.02,
    "steps": 1000,
}
_VAE = {**_RGCN, "latent": "gaussian", "latent_relations": True}

PRESETS: dict[str, dict[str, Any]] = {
    "auto": {
        **_BILINEAR,
        "decoder": "complex",
        "steps": 1500,
        "rerank": True,
        "rerank_if_better": True,
        "rerank_with": "transe",
    },
    INSTANT: {"rerank": True, "rerank_without": "text", "shortlist": 64, "path_length": 6},
    "transe": _TRANSE,
    "distmult": {**_BILINEAR, "decoder": "distmult"},
    "complex": {**_BILINEAR, "decoder": "complex"},
    "rotate": {**_DISTANCE, "decoder": "rotate"},
    "conve": _CONVE,
    "rgcn": _RGCN,
    "compgcn": {**_RGCN, "encoder": "compgcn"},
    "gcn_vae": _VAE,
    "gcn_gmvae": {**_VAE, "mixture_components": 10},
    "gcn_gmvae_iaf": {**_VAE, "mixture_components": 10, "flow_layers": 3},
    "nkge_transe": {**_TRANSE, "encoder": "memory"},
    "nkge_conve": {**_CONVE, "encoder": "memory"},
}
TRAINED = tuple(name for name in PRESETS if name != INSTANT)
