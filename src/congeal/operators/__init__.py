"""Normalising, and feature maps: hand-made and learned.

Names load on first use, since operators from pairs bring in scikit-learn.
"""

from congeal.lazy import exports

__all__, __getattr__, __dir__ = exports(
    __name__,
    {
        "learned": ("LearnedFeatures",),
        "normalising": ("Normalised", "normalise"),
        "orientation": ("orientation_maps",),
        "pairs": ("PairOperators",),
        "saved": ("SAVED_TYPES",),
    },
)
