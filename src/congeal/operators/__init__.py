"""Normalising, and feature maps: hand-made and learned."""

from congeal.operators.normalising import Normalised, normalise

SAVED_TYPES = ()

__all__ = ["Normalised", "normalise"]
