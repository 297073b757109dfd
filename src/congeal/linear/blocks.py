"""Read dense, memory-mapped or sparse rows a block at a time, never as a whole dense copy."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from congeal.arrays import Array
from congeal.distributed import is_dask_array, map_rows
from congeal.errors import InputError
from congeal.parallel import chunk_slices

_BLOCK_VALUES = 1 << 17  # A megabyte, which stays in cache between centring and multiplying.
_ASSUMED_ROWS = 4096


def row_count(rows: Any) -> int:
    """The number of rows, or a guess for a Dask array of unknown length. It only steers speed."""
    return _ASSUMED_ROWS if math.isnan(rows.shape[0]) else rows.shape[0]


def dense(block: Any) -> Array:
    """A block as an array."""
    return block.toarray() if issparse(block) else block


def block_rows(width: int, at_least: int) -> int:
    """How many rows of `width` columns make a block."""
    return max(at_least, _BLOCK_VALUES // width)


def centred_blocks(rows: Any, mean: Array, dtype: Any) -> Iterator[tuple[slice, Array]]:
    """Each slice of `rows`, (n, d), less `mean`. A block is overwritten by the next."""
    size = block_rows(len(mean), at_least=64)
    buffer = np.empty((min(size, rows.shape[0]), len(mean)), dtype)
    for part in chunk_slices(rows.shape[0], size):
        block = buffer[: part.stop - part.start]
        np.copyto(block, dense(rows[part]), casting="same_kind")
        block -= mean
        yield part, block


def project(rows: Any, mean: Array, weights: Array, dtype: Any = None) -> Any:
    """`(rows - mean) @ weights`, for rows (n, d) and weights (d, k); lazy for a Dask array.

    The arithmetic is in the precision of `weights`, and the result in `dtype` if that is given.
    """
    work = np.result_type(weights, rows.dtype if rows.dtype.kind == "c" else weights)
    dtype = work if dtype is None else dtype
    if is_dask_array(rows):
        function = partial(project, mean=mean, weights=weights, dtype=dtype)
        return map_rows(function, rows, weights.shape[1:], dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        if issparse(rows):
            result = (rows @ weights - mean @ weights).astype(dtype, copy=False)
        else:
            result = np.empty((len(rows), weights.shape[1]), dtype)
            rounded = mean.astype(work)
            remainder = ((mean - rounded) @ weights).astype(work)
            for part, block in centred_blocks(rows, rounded, work):
                np.subtract(block @ weights, remainder, out=result[part], casting="same_kind")
    if not np.isfinite(result).all():
        raise not_finite(rows)
    return result


def not_finite(*views: Any) -> InputError:
    """The error for rows whose sums were not finite. Searching only then saves a pass."""
    for name, rows in zip("XY", views, strict=False):
        for part in chunk_slices(rows.shape[0], block_rows(rows.shape[1], at_least=1)):
            for row, column in np.argwhere(~np.isfinite(dense(rows[part]))):
                return InputError(
                    f"Input {name} contains NaN or infinity, first at row {part.start + row}, "
                    f"column {column} (counting from 0)."
                )
    return InputError("The values are too large to square; divide them by a constant first.")


def column_moments(rows: Any) -> tuple[Array, Array]:
    """The mean of each column, and the sum of its squares about that mean."""
    count, width = rows.shape
    with np.errstate(invalid="ignore", over="ignore"):
        if issparse(rows):
            mean = np.bincount(rows.indices, rows.data, width) / count
            squares = (count - np.bincount(rows.indices, minlength=width)) * mean**2
            squares += np.bincount(rows.indices, (rows.data - mean[rows.indices]) ** 2, width)
        else:
            origin = rows[0].astype(float)
            mean = (
                origin + sum(b.sum(axis=0) for _, b in centred_blocks(rows, origin, float)) / count
            )
            squares = sum(np.einsum("ij,ij->j", b, b) for _, b in centred_blocks(rows, mean, float))
    if not np.isfinite(squares).all():
        raise not_finite(rows)
    return mean, squares
