"""Principal axes from a `Scatter`, by the cheapest decomposition that keeps them accurate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import svd
from scipy.sparse import issparse

from congeal.arrays import Array
from congeal.linear.blocks import project
from congeal.linear.eigen import largest_eigenpairs
from congeal.linear.scatter import Scatter, shortened

# An eigensolver errs by about 1e-16 of the largest eigenvalue, so smaller ones than this need SVD.
EIGENSOLVER_RANGE = 1e-8
_SINGLE_PRECISION_RANGE = 1e-4


@dataclass(frozen=True)
class Spectrum:
    """The leading principal axes of some rows.

    Attributes
    ----------
    count : the number of rows.
    mean : (d,).
    axes : (k, d), orthonormal, each with its largest entry positive.
    variances : (k,), unbiased, largest first.
    residual : the sum of the variances along all other axes.
    """

    count: int
    mean: Array
    axes: Array
    variances: Array
    residual: float

    @classmethod
    def from_sums(
        cls, count: int, mean: Array, axes: Array, sums: Array, residual: float
    ) -> "Spectrum":
        """Build from sums of squares along axes of any sign."""
        axes = np.ascontiguousarray(axes * fixed_signs(axes)[:, None])
        freedom = max(count - 1, 1)
        return cls(count, mean, axes, np.maximum(sums, 0) / freedom, max(residual, 0.0) / freedom)

    def project(self, rows: Any, scales: Array | float = 1.0) -> Any:
        """Scores (n, k) of rows (n, d), times `scales`. Float32 stays float32."""
        weights = self.axes.T * scales
        if rows.dtype != np.float32:
            return project(rows, self.mean, weights)
        if not issparse(rows) and self.variances[-1] > _SINGLE_PRECISION_RANGE * self.variances[0]:
            weights = weights.astype(np.float32)
        return project(rows, self.mean, weights, np.float32)


def fixed_signs(vectors: Array) -> Array:
    """For each row, the sign or phase that makes its largest entry positive.

    Of entries that tie, the first decides, since rounding would choose differently in each run.
    """
    sizes = np.abs(vectors)
    first = (sizes >= (1 - 1e-5) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    largest = vectors[np.arange(len(vectors)), first]
    return np.where(largest == 0, 1, np.sign(largest).conj())


def axes_wanted(sums: Array, total: float, n_components: float, limit: int) -> int:
    """How many axes a count, or a share of the variance below 1, asks for."""
    if n_components >= 1:
        return min(int(n_components), limit)
    if total <= 0:
        return 1
    return min(int(np.searchsorted(sums.cumsum(), n_components * total, "right")) + 1, limit)


def leading_eigenpairs(
    matrix: Array, n_components: float, limit: int
) -> tuple[Array, Array, float]:
    """Eigenvalues (k,), eigenvectors (k, d) and the rest of the trace. Overwrites `matrix`."""
    total = float(matrix.trace())
    values, vectors = largest_eigenpairs(matrix, int(n_components) or len(matrix))
    kept = axes_wanted(values, total, n_components, limit)
    return values[:kept], vectors[:kept], total - values[:kept].sum() if kept < limit else 0.0


def weakest_sum(sums: Array, residual: float, rank: int) -> float:
    """The least eigenvalue that a result depends on, where at most `rank` can differ from 0."""
    if len(sums) >= rank:
        return float(sums[rank - 1]) if rank else np.inf
    return min(float(sums[-1]), residual / (rank - len(sums)))


def spectrum_of(scatter: Scatter, n_components: float) -> tuple[Spectrum, float]:
    """The principal axes, and the weakest eigenvalue of the scatter that they depend on."""
    limit = min(scatter.count, scatter.width)
    varying = np.flatnonzero(scatter.diagonal() > 0)
    rank = min(scatter.count - 1, len(varying))
    active = scatter if len(varying) == scatter.width else scatter.select(varying)
    sums, axes, residual = np.empty(0), np.empty((0, 0)), 0.0
    if rank:
        sums, axes, residual = _decompose(active, n_components, rank)
    weakest = weakest_sum(sums, residual, rank)
    wanted = axes_wanted(sums, sums.sum() + residual, n_components, limit)
    full = np.zeros((wanted, scatter.width))
    full[: len(axes), varying] = axes
    complete_basis(full, len(axes))
    sums = np.pad(sums, (0, wanted - len(sums)))
    return Spectrum.from_sums(scatter.count, scatter.mean, full, sums, residual), weakest


def complete_basis(axes: Array, known: int) -> None:
    """Fill `axes[known:]` with unit rows orthogonal to all before them."""
    coverage = np.einsum("ij,ij->j", axes[:known], axes[:known])
    for index in range(known, len(axes)):
        column = coverage.round(6).argmin()
        vector = -axes[:index, column] @ axes[:index]
        vector[column] += 1
        axes[index] = vector / np.linalg.norm(vector)
        coverage += axes[index] ** 2


def _decompose(scatter: Scatter, n_components: float, rank: int) -> tuple[Array, Array, float]:
    is_wide = scatter.squares is None and len(scatter.root) < scatter.width
    matrix = scatter.root @ scatter.root.T if is_wide else scatter.matrix()
    sums, vectors, residual = leading_eigenpairs(matrix, n_components, rank)
    weakest = weakest_sum(sums, residual, rank)
    if weakest >= EIGENSOLVER_RANGE * sums[0]:
        axes = (vectors / np.sqrt(sums)[:, None]) @ scatter.root if is_wide else vectors
        return sums, axes, residual
    if scatter.squares is not None and scatter.squares.trace() > 1e-3 * sums[0]:
        # The digits were lost in squaring, so an SVD could not bring them back.
        sums[sums < scatter.width * np.finfo(float).eps * sums[0]] = 0
        return sums, vectors, residual
    _, singular, axes = svd(shortened(scatter.factor()), full_matrices=False, check_finite=False)
    singular[singular < (20 + len(singular)) * np.finfo(float).eps * singular[0]] = 0
    kept = len(sums)
    return singular[:kept] ** 2, axes[:kept], float((singular[kept:] ** 2).sum())
