"""Canonical correlations from the `Scatter` of two views set side by side."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, svd

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.linear.scatter import Scatter
from congeal.linear.spectrum import fixed_signs

# Directions whose deviation is below this share of the largest count as exact dependencies.
_RANK_CUT_SQUARED = 3e-7
_RANK_CUT_ROOT = 1e-11


@dataclass(frozen=True)
class CanonicalPairs:
    """Pairs of variates, `(X - x_mean) @ x_weights` and the same for Y, each of variance 1.

    Attributes
    ----------
    correlations : (k,), between the two variates of each pair.
    x_weights, y_weights : (p, k) and (q, k).
    x_structure, y_structure : (p, k) and (q, k), each column's correlation with its own view's
        variates. The largest in each column of `x_structure` is positive.
    x_mean, y_mean : (p,) and (q,).
    x_rank, y_rank : how many independent directions each view has.
    """

    correlations: Array
    x_weights: Array
    y_weights: Array
    x_structure: Array
    y_structure: Array
    x_mean: Array
    y_mean: Array
    x_rank: int
    y_rank: int


@dataclass(frozen=True)
class _View:
    """The principal axes of one view's standardised columns."""

    scales: Array  # (p,), 1 / deviation, and 0 for a constant column
    axes: Array  # (p, rank)
    variances: Array  # (rank,)

    def shrunk(self, ridge: float) -> Array:
        return np.sqrt((1 - ridge) * self.variances + ridge)

    def whitener(self, ridge: float) -> Array:
        """Weights (p, rank) that whiten the centred columns."""
        return self.scales[:, None] * self.axes / self.shrunk(ridge)

    def variates(self, mixtures: Array, ridge: float) -> tuple[Array, Array, Array]:
        """Weights and structure of unit-variance variates, and their deviations before scaling."""
        along = mixtures / self.shrunk(ridge)[:, None]
        deviations = np.sqrt(self.variances @ np.abs(along) ** 2)
        along /= deviations
        structure = self.axes @ (self.variances[:, None] * along)
        return self.scales[:, None] * (self.axes @ along), structure, deviations


@dataclass(frozen=True)
class WhitenedViews:
    """Two views, each reduced to its principal axes, and the covariance between those."""

    x: _View
    y: _View
    cross: Array
    x_mean: Array
    y_mean: Array

    @classmethod
    def of(
        cls, scatter: Scatter, x_width: int, epsilon: float = 2.0**-52, standardise: bool = True
    ) -> "WhitenedViews":
        """Split the scatter of `[X, Y]`, whose values were rounded to a relative `epsilon`."""
        left, right = slice(x_width), slice(x_width, None)
        x, x_rows = _principal(scatter.select(left), "X", epsilon, standardise)
        y, y_rows = _principal(scatter.select(right), "Y", epsilon, standardise)
        cross = x_rows.conj().T @ y_rows
        if scatter.squares is not None:
            block = scatter.squares[left, right] / (scatter.weight - 1)
            cross += (x.axes.conj().T * x.scales) @ block @ (y.scales[:, None] * y.axes)
        return cls(x, y, cross, scatter.mean[left], scatter.mean[right])

    def pairs(
        self, n_components: int | None = None, ridge: tuple[float, float] = (0.0, 0.0)
    ) -> CanonicalPairs:
        """The leading pairs, at most as many as the smaller rank.

        `ridge` shrinks each view's correlation matrix R to `(1 - ridge) R + ridge I`.
        """
        coherence = self.cross / np.outer(self.x.shrunk(ridge[0]), self.y.shrunk(ridge[1]))
        left, strengths, right = svd(coherence, full_matrices=False, check_finite=False)
        kept = slice(n_components)
        x_weights, x_structure, x_deviations = self.x.variates(left[:, kept], ridge[0])
        y_weights, y_structure, y_deviations = self.y.variates(right[kept].conj().T, ridge[1])
        signs = fixed_signs(x_structure.T)
        return CanonicalPairs(
            np.minimum(strengths[kept] / (x_deviations * y_deviations), 1),
            *(array * signs for array in (x_weights, y_weights, x_structure, y_structure)),
            *(self.x_mean, self.y_mean, *self.cross.shape),
        )


def canonical_pairs(
    scatter: Scatter,
    x_width: int,
    n_components: int | None = None,
    ridge: tuple[float, float] = (0.0, 0.0),
) -> CanonicalPairs:
    """Solve CCA from the scatter of `[X, Y]`, where X is the first `x_width` columns.

    Columns are standardised first, so their units do not matter, to the ridge either.
    """
    return WhitenedViews.of(scatter, x_width).pairs(n_components, ridge)


def standardising_scales(mean: Array, variances: Array, name: str) -> Array:
    """1 / deviation for each column of the view called `name`, and 0 for a constant one."""
    deviations = np.sqrt(np.maximum(variances, 0))
    # A column that moves only in its last digit, such as a sum of shares, is constant.
    varies = deviations > 2.0**-51 * np.abs(mean)
    if not varies.any():
        raise InputError(f"Every column of {name} is constant, so it has no correlations.")
    return np.divide(1, deviations, out=np.zeros_like(deviations), where=varies)


def _principal(
    scatter: Scatter, name: str, epsilon: float, standardise: bool
) -> tuple[_View, Array]:
    """A view's axes, and its root's rows along them, scaled so that products are covariances."""
    freedom = scatter.weight - 1
    scales = standardising_scales(scatter.mean, scatter.diagonal() / freedom, name)
    scales = scales if standardise else np.sign(scales)
    rows = scatter.root * (scales / np.sqrt(freedom))
    if scatter.squares is None:
        _, singular, transposed = svd(rows, full_matrices=False, check_finite=False)
        variances, axes, cut = singular**2, transposed.conj().T, _RANK_CUT_ROOT
    else:
        correlation = scatter.matrix() * np.outer(scales, scales / freedom)
        variances, axes = eigh(correlation, driver="evd", check_finite=False)
        cut = _RANK_CUT_SQUARED
    # A column worked out from others differs from them by the rounding of the stored values.
    rounding = np.minimum(epsilon * (1 + np.abs(scatter.mean) * scales), 1e-2)
    real = (variances > cut**2 * variances.max()) & (variances > rounding**2 @ np.abs(axes) ** 2)
    return _View(scales, axes[:, real], variances[real]), rows @ axes[:, real]


def check_enough_rows(count: int, ranks: tuple[int, ...], ridge: tuple[float, float]) -> None:
    """Refuse, or warn of, correlations that so few rows would make nearly perfect by themselves."""
    x_share, y_share = (rank / (count - 1) for rank in ranks)
    if any(ridge):
        is_forced = any(s >= 1 and not r for s, r in zip((x_share, y_share), ridge, strict=True))
    else:
        is_forced = sum(ranks) >= count
    advice = "Use more rows, fewer columns, or a ridge: ridge='auto' (--ridge auto)."
    problem = f"{count} rows are too few for {ranks[0]} + {ranks[1]} independent columns"
    if is_forced:
        raise InputError(f"{problem}: even noise would correlate perfectly. {advice}")
    if not any(ridge):
        by_chance = np.sqrt(x_share * (1 - y_share)) + np.sqrt(y_share * (1 - x_share))
        if by_chance > 0.9:
            message = f"{problem}: even noise could correlate at {by_chance:.2f}. {advice}"
            warnings.warn(message, stacklevel=4)
