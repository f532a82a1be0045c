"""The variational latent. Only this package imports distrax."""

import warnings

# distrax imports TensorFlow Probability, which reads a name that jax has deprecated. Importing it
# here, before this package's modules do, spares users a warning that they cannot act on.
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="tensorflow_probability")
    import distrax  # noqa: F401
