"""Latents by name. Only this package imports distrax."""

from kgjax.core.parts import Registry
from kgjax.latent.base import Latent
from kgjax.latent.posterior import Gaussian, Point

LATENTS = Registry(Latent, none=Point, gaussian=Gaussian)
