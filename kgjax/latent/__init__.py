"""The variational latent. Only this package imports distrax."""
