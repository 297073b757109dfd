"""A Gaussian over the warps that carry one glyph onto another in the standard frame.

A warp moves the point x to x + u(x), both in frame widths from the centre. Each axis of u is a
sum of 24 fixed modes: 1, x, y, and 21 smooth bends with no affine part.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError

GRID = 16
MODES = 24
AFFINE_MODES = 3
_BEND_LENGTH = 0.2


def grid_points(size: int = GRID) -> Array:
    """The centres of a size x size grid over the frame, (size * size, 2) as x, y, row by row."""
    steps = (np.arange(size) + 0.5) / size - 0.5
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)


def modes_at(points: Array) -> Array:
    """The value of each mode at (n, 2) points, as (n, 24)."""
    return _raw_modes(points) @ _orthogonaliser()


def _raw_modes(points: Array) -> Array:
    """1, x, y, then the lowest sine waves, on a period long enough to leave the edges free."""
    orders = sorted(np.ndindex(6, 6), key=lambda order: (order[0] ** 2 + order[1] ** 2, order))
    waves = np.sin(np.pi * np.arange(1, 7) * (points[..., None] / 1.4 + 0.5))
    across, down = np.transpose(orders[3:MODES])
    return np.column_stack([np.ones(len(points)), points, waves[:, 0, across] * waves[:, 1, down]])


@cache
def _orthogonaliser() -> Array:
    """Makes the bends orthogonal to the affine modes and each other, with unit mean square."""
    triangle = np.linalg.cholesky(_raw_modes(grid_points()).T @ _raw_modes(grid_points())).T
    mixing = np.linalg.inv(triangle) * GRID
    mixing[:, :AFFINE_MODES] = np.eye(MODES, AFFINE_MODES)
    return mixing


@dataclass(frozen=True)
class WarpPrior:
    """A zero-mean Gaussian on a warp's 48 coefficients: the modes of x, then those of y."""

    covariance: Array

    def __post_init__(self) -> None:
        shape = (2 * MODES, 2 * MODES)
        is_valid = np.shape(self.covariance) == shape and np.isfinite(self.covariance).all()
        if not is_valid or np.linalg.eigvalsh(self.covariance)[0] <= 0:
            raise InputError(f"A warp prior needs a positive definite covariance of shape {shape}.")

    def __setstate__(self, state: dict[str, Any]) -> None:
        WarpPrior.__init__(self, **state)

    @classmethod
    def by_hand(cls, shift: float = 0.04, linear: float = 0.15, bend: float = 0.06) -> "WarpPrior":
        """Independent axes, each a shift, a linear part and a smooth bend of these deviations."""
        points = grid_points()
        gaps = ((points[:, None] - points) ** 2).sum(axis=2)
        field = shift**2 + linear**2 * points @ points.T
        field += bend**2 * np.exp(-gaps / (2 * _BEND_LENGTH**2))
        to_modes = np.linalg.pinv(modes_at(points))
        return cls(np.kron(np.eye(2), to_modes @ field @ to_modes.T + 1e-10 * np.eye(MODES)))

    @classmethod
    def from_coefficients(cls, coefficients: Array) -> "WarpPrior":
        """Fit to (n, 48) warps, drawn towards the hand-set prior as if by 48 more."""
        scatter = coefficients.T.astype(float) @ coefficients + 2 * MODES * cls.by_hand().covariance
        return cls(scatter / (len(coefficients) + 2 * MODES))

    def precision(self, modes: int = MODES) -> Array:
        """The inverse covariance, with all but each axis's first `modes` modes held at zero."""
        free = np.tile(np.arange(MODES) < modes, 2)
        precision = np.diag(np.full(2 * MODES, 1e12))
        precision[np.ix_(free, free)] = np.linalg.inv(self.covariance[np.ix_(free, free)])
        return precision


def displacement(coefficients: Array, points: Array) -> Array:
    """How far (..., 48) warps move (n, 2) points, as (..., n, 2)."""
    by_axis = coefficients.reshape(*coefficients.shape[:-1], 2, MODES)
    return modes_at(points) @ by_axis.swapaxes(-1, -2)
