"""Transforms, warps and densities on them."""

from importlib import import_module
from typing import Any

from congeal.geometry.transforms import Affine, Projective
from congeal.geometry.warp_prior import WarpPrior

__all__ = ["Affine", "Projective", "TransformDensity", "WarpPrior"]


def __getattr__(name: str) -> Any:
    """The density loads on first use, since it brings in scikit-learn."""
    if name not in ("SAVED_TYPES", "TransformDensity"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    density = import_module(f"{__name__}.density")
    if name == "TransformDensity":
        return density.TransformDensity
    return Affine, Projective, WarpPrior, density.TransformDensity, density.KernelDensity
