"""Triples as index arrays: known answers, edges, subgraphs and neighbours."""
