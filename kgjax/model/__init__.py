"""The stages composed into one network, and the scorers that answer queries with it."""
