"""A trained model, answering by label."""
