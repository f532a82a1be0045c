"""A grid of settings, trained with the same seeds and compared."""
