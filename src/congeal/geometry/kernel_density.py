"""A kernel density on invertible 2x2 matrices.

A matrix A differs from a centre U by U^-1 A = turn(t) exp(s I + [[a, b], [b, -a]]). The kernel is
von Mises in t and Gaussian in s, a and b. Near the centre that is the usual Gaussian in the
logarithm of U^-1 A, but it also holds at a half turn, where the logarithm fails. With
r = hypot(a, b), the invariant measure dA / det(A)^2 is 4 sinh(2r) / (2r) dt ds da db.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0e, logsumexp

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.geometry.logarithms import exponential
from congeal.geometry.motions import turn_angles, turns
from congeal.parallel import chunk_slices

_WIDTHS = np.geomspace(0.01, 2.56, 17)  # The bandwidths that are tried.
_FIRST_WIDTH = 6  # Which of them the search starts from.
_HELD_OUT = 256
_PAIRS_A_CHUNK = 1 << 18


@dataclass(frozen=True)
class KernelDensity:
    """Centres (n, 2, 2), and the kernel's deviations in t, in s, and in a and b."""

    centres: Array
    bandwidth: Array

    def __post_init__(self) -> None:
        if (
            self.bandwidth.shape != (3,)
            or not (self.bandwidth > 0).all()
            or self.centres.shape[1:] != (2, 2)
        ):
            raise InputError("bandwidth must be None, a positive number or three of them.")

    def __setstate__(self, state: dict[str, Any]) -> None:
        KernelDensity.__init__(self, **state)

    @classmethod
    def fit(cls, centres: Array, bandwidth: ArrayLike | None) -> "KernelDensity":
        """With the given bandwidth, or the one that best predicts each centre from the rest."""
        if bandwidth is not None:
            return cls(
                centres, np.array(bandwidth, float) * np.ones(3 if np.size(bandwidth) == 1 else 1)
            )
        held_out = np.random.default_rng(0).permutation(len(centres))[:_HELD_OUT]
        gaps, log_weights = _gaps(centres, centres[held_out])
        # A copy of the held-out matrix would reward an ever narrower kernel, as it would itself.
        log_weights[gaps.sum(axis=0) < 1e-12] = -np.inf
        has_neighbour = np.isfinite(log_weights).any(axis=1)
        gaps, log_weights = (
            gaps[:, has_neighbour].astype("f4"),
            log_weights[has_neighbour].astype("f4"),
        )

        def likelihood(steps: Array) -> float:
            return float(_log_mixture(gaps, log_weights, _WIDTHS[steps]).sum())

        steps = np.full(3, _FIRST_WIDTH)
        best, moves = likelihood(steps), np.vstack([-np.eye(3, dtype=int), np.eye(3, dtype=int)])
        while True:
            start = steps
            for move in moves:
                while (
                    score := likelihood(trial := np.clip(steps + move, 0, len(_WIDTHS) - 1))
                ) > best:
                    best, steps = score, trial
            if steps is start:
                return cls(centres, _WIDTHS[steps])

    def log_density(self, matrices: Array) -> Array:
        """For (n, 2, 2) matrices, against the invariant measure."""
        result = np.empty(len(matrices))
        for rows in chunk_slices(len(matrices), max(1, _PAIRS_A_CHUNK // len(self.centres))):
            result[rows] = _log_mixture(*_gaps(self.centres, matrices[rows]), self.bandwidth)
        return result

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """(count, 2, 2) random matrices."""
        size, a, b = rng.normal(size=(3, count)) * self.bandwidth[[1, 2, 2], None]
        strains = np.stack([size + a, b, b, size - a], axis=1).reshape(count, 2, 2)
        angles = rng.vonmises(0, self.bandwidth[0] ** -2, count)
        return rng.choice(self.centres, count) @ turns(angles) @ exponential(strains)

    def log_turn_odds(self, angles: Array) -> Array:
        """The log density of the angle between two samples, less its value at no angle."""
        circle = np.linspace(-np.pi, np.pi, 360, endpoint=False)
        bins = np.rint(turn_angles(self.centres) / (2 * np.pi) * 360).astype(int) % 360
        counts = np.bincount(bins, minlength=360)
        pairs = np.array([counts @ np.roll(counts, lag) for lag in range(-180, 180)])
        variance = 2 * max(self.bandwidth[0], 0.02) ** 2
        exponents = (np.cos(np.append(angles, 0)[:, None] - circle[pairs > 0]) - 1) / variance
        scores = logsumexp(exponents, axis=1, b=pairs[pairs > 0])
        return (scores[:-1] - scores[-1]).reshape(angles.shape)


def _gaps(centres: Array, matrices: Array) -> tuple[Array, Array]:
    """Squared gaps in t, s and r, as (3, matrices, centres), and minus the log of the measure."""
    (a, b), (c, d) = np.einsum("nij,mjk->ikmn", np.linalg.inv(centres), matrices, optimize=True)
    area, even, odd = a * d - b * c, np.hypot(a + d, c - b), np.hypot(a - d, b + c)
    is_mirrored = area <= 0
    area, even = np.where(is_mirrored, 1, area), np.where(is_mirrored, 1, even)
    stretch = np.maximum(np.arcsinh(odd / (2 * np.sqrt(area))), 1e-9)
    gaps = np.stack([np.abs(2 - 2 * (a + d) / even), np.log(area) ** 2 / 4, stretch**2])
    return gaps, np.where(is_mirrored, -np.inf, np.log(stretch / (2 * np.sinh(2 * stretch))))


def _log_mixture(gaps: Array, log_weights: Array, bandwidth: Array) -> Array:
    turn, size, stretch = bandwidth
    exponents = log_weights - np.tensordot((0.5 / bandwidth**2).astype(gaps.dtype), gaps, 1)
    highest = np.maximum(exponents.max(axis=1, keepdims=True), -1e30)
    volume = (2 * np.pi) ** 2.5 * i0e(turn**-2) * size * stretch**2
    with np.errstate(divide="ignore"):
        return highest[:, 0] + np.log(np.exp(exponents - highest).mean(axis=1) / volume)
