"""What the workers run. Each module has functions that make a `Job`, and `device()`."""
