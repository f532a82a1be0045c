"""Tables, charts, pictures and the report."""
