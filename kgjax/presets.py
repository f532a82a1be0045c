"""Named models: each is the settings in which it differs from the defaults of `Config`."""

from typing import Any

_BILINEAR = {"n3": 0.05, "relation_weight": 0.25, "init_scale": 1e-3}
_DISTANCE = {"optimizer": "adam", "learning_rate": 0.005, "init_scale": 0.03}
_CONVE = {"decoder": "conve", "optimizer": "adam", "learning_rate": 0.005, "dropout": 0.2}
_RGCN = {"encoder": "rgcn", "decoder": "distmult", "dim": 128, "n3": 0.02}
_VAE = {**_RGCN, "latent": "gaussian", "latent_relations": True}

PRESETS: dict[str, dict[str, Any]] = {
    "transe": {**_DISTANCE, "decoder": "transe", "dim": 128},
    "distmult": {**_BILINEAR, "decoder": "distmult"},
    "complex": {**_BILINEAR, "decoder": "complex"},
    "rotate": {**_DISTANCE, "decoder": "rotate"},
    "conve": {**_CONVE, "dim": 128},
    "rgcn": _RGCN,
    "gcn_vae": _VAE,
    "gcn_gmvae": {**_VAE, "mixture_components": 10},
    "gcn_gmvae_iaf": {**_VAE, "mixture_components": 10, "flow_layers": 3},
    "nkge_transe": {**_DISTANCE, "decoder": "transe", "dim": 128, "encoder": "memory"},
    "nkge_conve": {**_CONVE, "dim": 128, "encoder": "memory"},
}
