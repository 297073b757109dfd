"""Principal axes of data with too many columns for a covariance, with no whole dense copy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.sparse.linalg import LinearOperator, eigsh

from congeal.arrays import Array
from congeal.linear.blocks import block_rows, centred_blocks, column_moments, dense, not_finite
from congeal.linear.spectrum import (
    EIGENSOLVER_RANGE,
    Spectrum,
    complete_basis,
    leading_eigenpairs,
    weakest_sum,
)
from congeal.parallel import chunk_slices

_SMALL_VALUES = 1 << 20  # Up to this many, even a wide table is quick through its scatter.
_WIDEST_DENSE_MATRIX = 10_000


def without_scatter(rows: Any, n_components: float) -> Spectrum | None:
    """The principal axes of rows (n, d), or None where their scatter is the better way to them."""
    count, width = rows.shape
    if count * width <= _SMALL_VALUES:
        return None
    if 1 <= n_components <= min(count, width) / 10 and _suits_lanczos(rows, n_components):
        return _by_lanczos(rows, int(n_components))
    if 1 < count <= width:
        return _by_gram(rows.tocsc() if issparse(rows) else rows, n_components)
    return None


def _suits_lanczos(rows: Any, n_components: float) -> bool:
    shorter = min(rows.shape)
    if shorter > _WIDEST_DENSE_MATRIX or not issparse(rows):
        return shorter > _WIDEST_DENSE_MATRIX
    # In dense multiply-adds, of which a pass over one stored value costs about a hundred.
    passes = 2 * (50 + 4 * n_components)
    return 100 * passes * rows.nnz < shorter**2 * (max(rows.shape) + 4 * shorter)


def _by_gram(rows: Any, n_components: float) -> Spectrum | None:
    """From the (n, n) matrix of products between rows, which has the scatter's eigenvalues."""
    count, width = rows.shape
    gram, mean = np.zeros((count, count)), np.empty(width)
    with np.errstate(invalid="ignore", over="ignore"):
        for part, block in _less_first_row(rows):
            offset = np.full(count, 1 / count) @ block
            mean[part] = dense(rows[:1, part])[0] + offset
            block -= offset
            gram += block @ block.T
    if not np.isfinite(gram.trace()):
        raise not_finite(rows)
    sums, mixtures, residual = leading_eigenpairs(gram, n_components, count - 1)
    if weakest_sum(sums, residual, count - 1) <= EIGENSOLVER_RANGE * sums[0]:
        return None
    # Weights that sum to 0 make the mixtures blind to which row was subtracted.
    mixtures = (mixtures - mixtures.mean(axis=1, keepdims=True)) / np.sqrt(sums)[:, None]
    axes = np.zeros((len(sums) + (n_components >= count), width))
    for part, block in _less_first_row(rows):
        axes[: len(sums), part] = mixtures @ block
    complete_basis(axes, len(sums))
    return Spectrum.from_sums(count, mean, axes, np.pad(sums, (0, len(axes) - len(sums))), residual)


def _less_first_row(rows: Any) -> Iterator[tuple[slice, Array]]:
    for part in chunk_slices(rows.shape[1], block_rows(rows.shape[0], at_least=512)):
        block = dense(rows[:, part]).astype(np.float64)
        block -= block[0].copy()
        yield part, block


def _by_lanczos(rows: Any, n_components: int) -> Spectrum | None:
    """By ARPACK, to machine precision, from products with the rows alone."""
    count, width = rows.shape
    mean, squares = column_moments(rows)
    if not squares.any():
        return None
    if issparse(rows):
        # Only a mostly filled column can have a mean that dwarfs its spread. Centre those outright.
        shift = np.where(count * mean**2 > squares, mean, 0)
        shifted = csr_array(rows) - csr_array(np.ones((count, 1))) @ csr_array(shift[None])

    def times_scatter(vector: Array) -> Array:
        if issparse(rows):
            scores = shifted @ vector
            return shifted.T @ (scores - scores.mean())
        blocks = centred_blocks(rows, mean, np.float64)
        return sum(((block @ vector) @ block for _, block in blocks), np.zeros(width))

    # ARPACK's test of convergence is absolute for small values, so the trace is scaled to 1.
    trace = squares.sum()
    operator = LinearOperator((width, width), times_scatter, dtype=float) / trace
    sums, vectors = eigsh(operator, n_components, v0=np.random.default_rng(0).normal(size=width))
    sums *= trace
    if sums[0] <= EIGENSOLVER_RANGE * sums[-1]:
        return None
    return Spectrum.from_sums(count, mean, vectors.T[::-1], sums[::-1], trace - sums.sum())
