"""Canonical correlations from the `Scatter` of two views set side by side."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, get_lapack_funcs, svd

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.linear.scatter import Scatter
from congeal.linear.spectrum import fixed_signs

# Directions whose deviation is below this share of the largest count as exact dependencies.
_RANK_CUT_SQUARED = 3e-7
_RANK_CUT_ROOT = 1e-11
_EPSILON = float(np.finfo(float).eps)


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
    """Uncorrelated combinations of one view's standardised columns."""

    scales: Array  # (p,), 1 / deviation, and 0 for a constant column
    axes: Array  # (p, rank), the weights of each combination
    variances: Array  # (rank,)
    covariances: Array  # (p, rank), of each column with each combination
    dropped: Array  # (p, m), weights of variates whose variance is below 1 if it is only rounding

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
        return self.scales[:, None] * (self.axes @ along), self.covariances @ along, deviations


@dataclass(frozen=True)
class WhitenedViews:
    """Two views, each reduced to uncorrelated combinations, and the covariance between those."""

    x: _View
    y: _View
    cross: Array
    x_mean: Array
    y_mean: Array

    @classmethod
    def of(
        cls,
        scatter: Scatter,
        x_width: int,
        *,
        epsilon: float = _EPSILON,
        standardise: bool = True,
        for_ridge: bool = True,
    ) -> "WhitenedViews":
        """Split the scatter of `[X, Y]`, whose values were rounded to a relative `epsilon`.

        Only a ridge needs principal axes. Without `for_ridge`, quicker ones may be taken.
        """
        left, right = slice(x_width), slice(x_width, None)
        x, x_rows = _decorrelate(scatter.select(left), "X", epsilon, standardise, for_ridge)
        y, y_rows = _decorrelate(scatter.select(right), "Y", epsilon, standardise, for_ridge)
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
        left, strengths, right = leading_singular(coherence, n_components or len(coherence))
        x_weights, x_structure, x_deviations = self.x.variates(left, ridge[0])
        y_weights, y_structure, y_deviations = self.y.variates(right, ridge[1])
        signs = fixed_signs(x_structure.T)
        return CanonicalPairs(
            correlations=np.minimum(strengths / (x_deviations * y_deviations), 1),
            x_weights=x_weights * signs,
            y_weights=y_weights * signs,
            x_structure=x_structure * signs,
            y_structure=y_structure * signs,
            x_mean=self.x_mean,
            y_mean=self.y_mean,
            x_rank=len(self.x.variances),
            y_rank=len(self.y.variances),
        )


def leading_singular(matrix: Array, count: int) -> tuple[Array, Array, Array]:
    """At most `count` singular values, between their left and right vectors as columns."""
    rows, columns = matrix.shape
    if rows > columns:
        return leading_singular(matrix.conj().T, count)[::-1]
    if 6 * count > rows:
        left, values, right = svd(matrix, full_matrices=False, check_finite=False)
        return left[:, :count], values[:count], right[:count].conj().T
    # Finding the span of a few first is several times faster than a whole SVD.
    span = eigh(matrix @ matrix.conj().T, subset_by_index=(rows - count, rows - 1), driver="evx")[1]
    left, values, right = leading_singular(span.conj().T @ matrix, count)
    return span @ left, values, right


def canonical_pairs(
    scatter: Scatter,
    x_width: int,
    n_components: int | None = None,
    ridge: tuple[float, float] = (0.0, 0.0),
) -> CanonicalPairs:
    """Solve CCA from the scatter of `[X, Y]`, where X is the first `x_width` columns.

    Columns are standardised first, so their units do not matter, to the ridge either.
    """
    return WhitenedViews.of(scatter, x_width, for_ridge=any(ridge)).pairs(n_components, ridge)


def standardising_scales(mean: Array, variances: Array, name: str) -> Array:
    """1 / deviation for each column of the view called `name`, and 0 for a constant one."""
    deviations = np.sqrt(np.maximum(variances, 0))
    # A column that moves only in its last digit, such as a sum of shares, is constant.
    varies = deviations > 2 * _EPSILON * np.abs(mean)
    if not varies.any():
        raise InputError(f"Every column of {name} is constant, so it has no correlations.")
    return np.divide(1, deviations, out=np.zeros_like(deviations), where=varies)


def _decorrelate(
    scatter: Scatter, name: str, epsilon: float, standardise: bool, for_ridge: bool
) -> tuple[_View, Array]:
    """A view's axes, and its root's rows along them, scaled so that products are covariances."""
    freedom = scatter.weight - 1
    scales = standardising_scales(scatter.mean, scatter.diagonal() / freedom, name)
    scales = scales if standardise else np.sign(scales)
    rows = scatter.root * (scales / np.sqrt(freedom))
    # A column worked out from others differs from them by the rounding of the stored values.
    rounding = np.minimum(epsilon * (1 + np.abs(scatter.mean) * scales), 1e-2)
    if scatter.squares is None:
        _, singular, transposed = svd(rows, full_matrices=False, check_finite=False)
        variances, axes, cut = singular**2, transposed.conj().T, _RANK_CUT_ROOT
    else:
        correlation, cut = scatter.matrix() * np.outer(scales, scales / freedom), _RANK_CUT_SQUARED
        least = max(cut**2 * len(scales), rounding.max() ** 2)
        if not for_ridge and (view := _by_cholesky(correlation, scales, least)):
            return view, rows @ view.axes
        variances, axes = eigh(correlation, driver="evd", check_finite=False)
    noise = rounding**2 @ np.abs(axes) ** 2
    real = variances > np.maximum(noise, cut**2 * variances.max())
    negligible = np.maximum(noise[~real], _RANK_CUT_ROOT**2 * variances.max())
    dropped = scales[:, None] * axes[:, ~real] / np.sqrt(negligible)
    axes, variances = axes[:, real], variances[real]
    return _View(scales, axes, variances, axes * variances, dropped), rows @ axes


def _by_cholesky(correlation: Array, scales: Array, least: float) -> _View | None:
    """A view of full rank, or None unless every eigenvalue is certainly above `least`."""
    factorise, invert = get_lapack_funcs(("potrf", "trtri"), (correlation,))
    upper, failed = factorise(correlation)
    if failed:
        return None
    axes = invert(upper)[0]
    if least * np.linalg.norm(axes) ** 2 >= 1:
        return None
    return _View(scales, axes, np.ones(len(axes)), upper.conj().T, axes[:, :0])


def chance_correlation(count: int, ranks: tuple[int, ...]) -> float:
    """About the first correlation of `count` unrelated rows, in two views of these ranks."""
    x_share, y_share = (rank / (count - 1) for rank in ranks)
    return float(np.sqrt(x_share * (1 - y_share)) + np.sqrt(y_share * (1 - x_share)))


def check_enough_rows(count: int, ranks: tuple[int, ...], ridge: tuple[float, float]) -> None:
    """Refuse, or warn of, correlations that so few rows would make nearly perfect by themselves."""
    if any(ridge):
        is_forced = any(rank >= count - 1 and not r for rank, r in zip(ranks, ridge, strict=True))
    else:
        is_forced = sum(ranks) >= count
    advice = "Use more rows, fewer columns, or a ridge: ridge='auto' (--ridge auto)."
    problem = f"{count} rows are too few for {ranks[0]} + {ranks[1]} independent columns"
    if is_forced:
        raise InputError(f"{problem}: even noise would correlate perfectly. {advice}")
    if not any(ridge) and (by_chance := chance_correlation(count, ranks)) > 0.9:
        message = f"{problem}: even noise could correlate at {by_chance:.2f}. {advice}"
        warnings.warn(message, stacklevel=4)
