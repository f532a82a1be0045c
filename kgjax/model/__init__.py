"""The parts composed: the network, whole-graph encoding and scoring."""
