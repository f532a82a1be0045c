"""Encoders by name. To add one, subclass `Encoder` and put it in `ENCODERS`."""

from kgjax.core.parts import Registry
from kgjax.encoders.base import Encoder
from kgjax.encoders.compgcn import CompGCN
from kgjax.encoders.memory import CBOW, MemoryNetwork
from kgjax.encoders.messages import pass_messages
from kgjax.encoders.rgcn import RGCN

ENCODERS = Registry(
    Encoder, lookup=Encoder, rgcn=RGCN, compgcn=CompGCN, memory=MemoryNetwork, cbow=CBOW
)

__all__ = ["ENCODERS", "Encoder", "pass_messages"]
