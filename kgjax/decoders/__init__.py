"""Decoders by name. To add one, subclass `Decoder` and put it in `DECODERS`."""

from kgjax.core.parts import Registry
from kgjax.decoders.base import Decoder
from kgjax.decoders.bilinear import ComplEx, DistMult
from kgjax.decoders.conve import ConvE
from kgjax.decoders.distance import RotatE, TransE

DECODERS = Registry(
    Decoder, distmult=DistMult, complex=ComplEx, transe=TransE, rotate=RotatE, conve=ConvE
)
