"""What the recogniser sees of a glyph: one vector to shortlist with, and maps to align."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from congeal.alignment.matching import MapFunction
from congeal.arrays import Array
from congeal.errors import InputError, check_choice
from congeal.operators.learned import LearnedFeatures
from congeal.operators.normalising_kernels import SIZE
from congeal.operators.orientation import CHANNELS, orientation_maps, pixel_maps

NETWORK_SHARE = 0.8  # Of the learned descriptor's squared length; orientation has the rest.
# The network parts styles of one symbol, such as 7 with and without a bar, so sharply that they
# would be islands in a collection's graph. There it gets a smaller share.
_GRAPH_SHARE = 0.3
_CELLS = 8


@dataclass(frozen=True)
class Features:
    """A choice of features.

    Attributes
    ----------
    parts : functions from (n, 32, 32) glyphs to (n, d) rows, each with its share of the length.
    maps : the feature maps that are aligned.
    alignment_weight : how far the aligned cost replaces the descriptors' own, from 0 to 1.
    doubt : classes whose log cost is within this of the best are aligned.
    calibration : which set of confidence coefficients applies.
    graph_scale : a factor on each column when neighbours are sought, if not 1.
    """

    parts: tuple[tuple[Callable[[Array], Array], float], ...]
    maps: MapFunction
    alignment_weight: float
    doubt: float = 0.55
    calibration: str = "orientation"
    graph_scale: Array | None = None

    @classmethod
    def named(cls, features: Any) -> "Features":
        """From the `features` parameter: a name, or a feature map."""
        if isinstance(features, str):
            check_choice("features", features, ("learned", "orientation", "pixels"))
            if features == "pixels":
                return cls(((_pixels, 1.0),), pixel_maps, 1.0)
            if features == "orientation":
                return cls(((_orientation, 1.0),), orientation_maps, 1.0)
            features = LearnedFeatures()
        if isinstance(features, LearnedFeatures):
            parts = (features.transform, NETWORK_SHARE), (_orientation, 1 - NETWORK_SHARE)
            width = features.transform(np.zeros((1, SIZE, SIZE), np.float32)).shape[1]
            shares = _GRAPH_SHARE / NETWORK_SHARE, (1 - _GRAPH_SHARE) / (1 - NETWORK_SHARE)
            graph_scale = np.sqrt(
                np.repeat(shares, (width, _CELLS**2 * CHANNELS)), dtype=np.float32
            )
            return cls(parts, orientation_maps, 0.3, 0.35, "learned", graph_scale)
        function = getattr(features, "describe", getattr(features, "transform", features))
        if not callable(function):
            raise InputError(
                "features must be 'learned', 'orientation', 'pixels', or a function or transformer "
                f"from (n, 32, 32) glyphs to (n, d) rows; got {features!r}."
            )
        return cls(((function, 1.0),), orientation_maps, 0.5)

    def describe(self, glyphs: Array) -> Array:
        """One float32 row of unit length for each of (n, 32, 32) glyphs."""
        columns = []
        for function, share in self.parts:
            rows = np.asarray(function(glyphs), np.float32)
            if rows.shape[:1] != (len(glyphs),) or not np.isfinite(rows).all():
                raise InputError("A feature map must give one finite row for each glyph.")
            rows = rows.reshape(len(glyphs), np.prod(rows.shape[1:], dtype=int))
            columns.append(rows * np.sqrt(share / (np.vecdot(rows, rows)[:, None] + 1e-20)))
        return np.hstack(columns)


def _orientation(glyphs: Array) -> Array:
    return orientation_maps(glyphs, _CELLS, [1.6])


def _pixels(glyphs: Array) -> Array:
    return pixel_maps(glyphs, 16, [0.7])[..., 0]
