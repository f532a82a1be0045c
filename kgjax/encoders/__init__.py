"""Encoders by name. To add one, subclass `Encoder` and put it in `ENCODERS`."""

from kgjax.encoders.base import Encoder
from kgjax.encoders.memory import CBOW, MemoryNetwork
from kgjax.encoders.rgcn import RGCN

ENCODERS: dict[str, type[Encoder]] = {
    "lookup": Encoder,
    "rgcn": RGCN,
    "memory": MemoryNetwork,
    "cbow": CBOW,
}
