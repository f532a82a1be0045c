"""Walks through the graph, the rules that they follow, and the reasons that they give."""

LONGEST_PATH = 6
