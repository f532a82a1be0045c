"""distrax, imported quietly. That takes seconds, so only a model with a latent does it."""

import warnings

# distrax imports TensorFlow Probability, which reads a name that jax has deprecated. This spares
# users a warning that they cannot act on.
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="tensorflow_probability")
    import distrax

__all__ = ["distrax"]
