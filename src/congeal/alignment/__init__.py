"""Pairwise matching and congealing.

Names load on first use, so that the glyph matcher costs neither scikit-learn nor OpenCV.
"""

from congeal.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        "aligned_set": ("AlignedSet",),
        "congealer": ("Congealer",),
        "saved": ("SAVED_TYPES",),
        "tangent": ("tangent_distance",),
    },
)
