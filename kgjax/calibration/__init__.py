"""Probabilities and answer sets, fitted to validation triples."""
