"""What is known of an entity besides its triples: the tokens and mentions in its text."""
