"""Align glyphs in the standard frame to one another, under a Gaussian prior on warps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from congeal.alignment import matching_kernels as kernels
from congeal.alignment.matching_kernels import CELLS, COEFFICIENTS, GRID, LANES, MODES, PITCH
from congeal.arrays import Array
from congeal.geometry.warp_prior import AFFINE_MODES, WarpPrior, displacement, grid_points, modes_at
from congeal.operators.orientation import orientation_maps

MapFunction = Callable[[Array, int, Sequence[float]], Array]

STIFFNESS = 0.0012  # The prior's weight while solving.
TRANSFORM_WEIGHT = 0.0004  # Its weight in the cost.

# For each motion: the modes that may move on each axis, each level's blur in pixels of the frame,
# and the level of each Gauss-Newton step. The less a warp can explain, the more blur must hide.
MOTIONS = {
    "none": (0, (2.2,), ()),
    "tangent": (AFFINE_MODES, (2.2,), (0,)),
    "affine": (AFFINE_MODES, (2.2,), (0, 0, 0)),
    "elastic": (MODES, (2.2, 0.7), (0, 0, 1, 1, 1)),
}


@dataclass(frozen=True)
class Prepared:
    """Glyphs ready to align: feature maps and inverse Hessians for each level."""

    maps: Array
    inverses: Array


@dataclass(frozen=True)
class Alignment:
    """For each pair: the warp's 48 coefficients, the mismatch left, and the price of the warp."""

    warp: Array
    style_cost: Array
    transform_cost: Array


class GlyphMatcher:
    """Minimises |source(x + u(x)) - target(x)|^2 plus the prior's cost of u.

    Gauss-Newton uses the target's gradients, so its Hessians are inverted only once.
    """

    def __init__(
        self, prior: WarpPrior, motion: str = "elastic", maps: MapFunction = orientation_maps
    ) -> None:
        free_modes, self._blurs, schedule = MOTIONS[motion]
        self._precision = prior.precision(free_modes).astype(np.float32)
        self._schedule = np.array(schedule, np.int64)
        self.motion = motion
        self._maps = maps

    def prepare(self, glyphs: Array) -> Prepared:
        """Get (n, 32, 32) glyphs ready to be sources or targets."""
        count, levels = len(glyphs), len(self._blurs)
        maps: Array = np.zeros((count, levels, PITCH, PITCH, LANES), np.float32)
        maps[:, :, 1:-1, 1:-1] = self._maps(glyphs, GRID, self._blurs)
        maps = maps.reshape(count * levels, PITCH * PITCH * LANES)
        tensors = np.empty((len(maps), 3, CELLS), np.float32)
        kernels.structure_tensors(maps, tensors)
        blocks = (tensors.reshape(-1, CELLS) @ _mode_products()).reshape(-1, 3, MODES, MODES)
        inverses = np.empty((len(maps), COEFFICIENTS, COEFFICIENTS), np.float32)
        kernels.invert_hessians(blocks, np.float32(STIFFNESS) * self._precision, inverses)
        return Prepared(
            maps.reshape(count, levels, maps.shape[1]),
            inverses.reshape(count, levels, COEFFICIENTS, COEFFICIENTS),
        )

    def align(self, sources: Prepared, targets: Prepared, pairs: Array) -> Alignment:
        """Align `sources[i]` to `targets[j]` for each row (i, j) of `pairs`."""
        pairs = np.ascontiguousarray(pairs, np.int64)
        if ((pairs < 0) | (pairs >= (len(sources.maps), len(targets.maps)))).any():
            raise IndexError("A pair names a glyph that is not there.")
        warps = np.zeros((len(pairs), COEFFICIENTS), np.float32)
        style = np.empty(len(pairs), np.float32)
        kernels.align_pairs(
            sources.maps,
            targets.maps,
            targets.inverses,
            pairs,
            _modes(),
            self._schedule,
            self.motion == "tangent",
            warps,
            style,
        )
        strain = np.einsum("ij,ij->i", warps @ self._precision, warps)
        return Alignment(warps, style, np.float32(TRANSFORM_WEIGHT) * strain)


def warp_field(warps: Array, size: int) -> Array:
    """The x, y displacements in pixels, (..., size, size, 2), of (..., 48) warps."""
    field = size * displacement(warps, grid_points(size))
    return field.reshape(*warps.shape[:-1], size, size, 2)


def warped(glyphs: Array, warps: Array) -> Array:
    """(n, size, size) sources as they look once aligned by their (n, 48) warps."""
    import cv2

    size = glyphs.shape[1]
    places = (warp_field(warps, size) + np.indices((size, size)).T).astype(np.float32)
    moved = np.empty_like(glyphs)
    for glyph, place, result in zip(glyphs, places, moved, strict=True):
        cv2.remap(glyph, place, None, cv2.INTER_LINEAR, result)
    return moved


@cache
def _modes() -> Array:
    return np.ascontiguousarray(GRID * modes_at(grid_points()).T, np.float32)


@cache
def _mode_products() -> Array:
    return np.einsum("ap,bp->pab", _modes(), _modes()).reshape(CELLS, -1)
