"""What the commands share: flags, flagfiles, errors and output. Nothing here imports JAX."""
