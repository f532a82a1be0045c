"""The ranker, which orders a query's best candidates by evidence from the graph."""
