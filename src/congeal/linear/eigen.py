"""The largest eigenvalues of a real symmetric matrix that has none below 0."""

import numpy as np
from scipy.linalg import blas, eigh, lapack
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from congeal.arrays import Array

_LEAST_SIZE_FOR_LANCZOS = 400
_MOST_RESTARTS = 40  # After this many, a direct solver would have been as quick.


def largest_eigenpairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """At least `count` eigenvalues, largest first, and their vectors as rows.

    Overwrites `matrix`.
    """
    size = len(matrix)
    is_few = size >= max(_LEAST_SIZE_FOR_LANCZOS, 16 * count)
    if is_few and (found := _by_lanczos(matrix, count)):
        values, vectors = found
    else:
        subset = (size - count, size - 1) if 6 * count <= size else None
        values, vectors = eigh(
            matrix.T,
            overwrite_a=True,
            check_finite=False,
            subset_by_index=subset,
            driver="evx" if subset else "evd",
        )
    return values[::-1], vectors.T[::-1]


def _by_lanczos(matrix: Array, count: int) -> tuple[Array, Array] | None:
    """The pairs in rising order, to machine precision, or None unless they prove the largest."""
    # ARPACK's test of convergence is absolute for small values, so the trace is scaled to 1.
    size, columns, trace = len(matrix), np.asfortranarray(matrix.T), float(matrix.trace()) or 1
    product = LinearOperator(matrix.shape, lambda v: blas.dsymv(1 / trace, columns, v), dtype=float)
    start = np.random.default_rng(0).normal(size=size)
    try:
        values, vectors = eigsh(product, count, which="LA", v0=start, maxiter=_MOST_RESTARTS)
    except ArpackError:
        return None
    # Lanczos can miss a copy of a repeated eigenvalue. If it missed none, the least that it found
    # bounds what is left of the matrix, and so their difference has a Cholesky factor.
    found = vectors * np.sqrt(np.maximum(values, 0))
    difference = blas.dsyrk(1, found, -1 / trace, columns)
    difference[np.diag_indices(size)] += values[0] + size * np.finfo(float).eps * values[-1]
    _, failed = lapack.dpotrf(difference, overwrite_a=True, clean=False)
    return None if failed else (values * trace, vectors)
