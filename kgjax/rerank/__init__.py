"""Path evidence on top of a trained model."""
