"""File formats and Python objects. Each reader gives a `Table` of text, or else triples."""
