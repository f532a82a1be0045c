"""What the columns of a `Table` mean: heads, relations, tails, types, text and attributes."""
