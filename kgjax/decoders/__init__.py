"""Decoders by name. To add one, subclass `Decoder` and put it in `DECODERS`."""

from kgjax.decoders.base import Decoder
from kgjax.decoders.bilinear import ComplEx, DistMult
from kgjax.decoders.conve import ConvE
from kgjax.decoders.distance import RotatE, TransE

DECODERS: dict[str, type[Decoder]] = {
    "distmult": DistMult,
    "complex": ComplEx,
    "transe": TransE,
    "rotate": RotatE,
    "conve": ConvE,
}
