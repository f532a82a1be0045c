"""Batches, objectives, the step, the loop and its checkpoints."""
