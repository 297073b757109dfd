"""Transforms, warps and densities on them."""

from congeal.geometry.transforms import Affine, Projective

SAVED_TYPES = (Affine, Projective)

__all__ = ["Affine", "Projective"]
