"""Transforms, warps and densities on them.

Names load on first use, since the density brings in scikit-learn.
"""

from congeal.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        "density": ("TransformDensity",),
        "saved": ("SAVED_TYPES",),
        "transforms": ("Affine", "Projective"),
        "warp_prior": ("WarpPrior",),
    },
)
