"""Reduce rows to a `Scatter` in one pass, in memory that does not grow with their number."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, Literal

import numpy as np

from congeal.arrays import Array
from congeal.distributed import is_dask_array, reduce_rows
from congeal.linear.blocks import block_rows, dense, not_finite
from congeal.linear.products import sums_and_products
from congeal.linear.scatter import Scatter, shortened
from congeal.parallel import chunk_slices, map_in_order

Arithmetic = Literal["single", "double", "root"]

# Eigenvalues above this share of the largest column's scatter keep about 5 and 9 digits.
_RESOLUTION = {"single": 1e-3, "double": 1e-7}
# Bytes less 128 have products of at most 2^14, so float32 adds 2^10 of them with no rounding.
_EXACT_BYTE_ROWS = 1024
_BLOCKS_A_RUN = 16
# Past this width, a matrix for each thread costs too much memory, and BLAS threads well alone.
_WIDEST_FOR_THREADS = 1536


def summarise(*views: Any, weights: Any = None, arithmetic: Arithmetic = "double") -> Scatter:
    """The mean and scatter of the rows of one or more tables, set side by side.

    Parameters
    ----------
    *views : each (n, d): an array, a memory map, a CSR matrix or a Dask array.
    weights : (n,), not negative, or None.
    arithmetic : "single" and "double" multiply each centred block in that precision, and add the
        blocks in double precision. "root" factors them by QR and squares nothing.
        Bytes are multiplied exactly, at the speed of "single".
    """
    if any(map(is_dask_array, (*views, weights))):
        if weights is None:
            return reduce_rows(partial(summarise, arithmetic=arithmetic), Scatter.merge, *views)
        return reduce_rows(partial(_summarise_weighted, arithmetic), Scatter.merge, weights, *views)
    count, width = views[0].shape[0], sum(view.shape[1] for view in views)

    def summarise_run(part: slice) -> Scatter:
        run = [view[part] for view in views]
        with np.errstate(invalid="ignore", over="ignore"):
            scatter = _summarise_run(run, None if weights is None else weights[part], arithmetic)
            if not np.isfinite(scatter.diagonal()).all():
                raise not_finite(*views)
        return scatter

    runs = chunk_slices(count, _BLOCKS_A_RUN * _block_rows(width, arithmetic))
    spread = map_in_order if len(runs) > 1 and width <= _WIDEST_FOR_THREADS else map
    return reduce(Scatter.merge, spread(summarise_run, runs))


def _summarise_weighted(arithmetic: Arithmetic, weights: Array, *views: Any) -> Scatter:
    return summarise(*views, weights=weights, arithmetic=arithmetic)


def _block_rows(width: int, arithmetic: Arithmetic) -> int:
    return block_rows(width, 4 * width if arithmetic == "root" else _EXACT_BYTE_ROWS)


def _summarise_run(views: Sequence[Any], weights: Array | None, arithmetic: Arithmetic) -> Scatter:
    width = sum(view.shape[1] for view in views)
    size = _block_rows(width, arithmetic)
    if arithmetic == "root" or weights is not None:
        parts = (
            _centred([view[part] for view in views], weights, part, arithmetic)
            for part in chunk_slices(views[0].shape[0], size)
        )
        return reduce(Scatter.merge, parts)
    if size == _EXACT_BYTE_ROWS and all(view.dtype == np.uint8 for view in views):
        return _squared(views, np.full(width, 128, np.float32), size, resolution=0.0)
    dtype = np.float32 if arithmetic == "single" else _double(views)
    scatter = _squared(views, _origin(views, dtype), size, _RESOLUTION[arithmetic])
    if arithmetic == "single" and not 1e-20 < scatter.diagonal().max() < np.inf:
        return _summarise_run(views, None, "double")  # The squares left the range of float32.
    return scatter


def _double(views: Sequence[Any]) -> Any:
    return np.complex128 if any(view.dtype.kind == "c" for view in views) else np.float64


def _origin(views: Sequence[Any], dtype: Any) -> Array:
    """A point near the mean: 0 if that is near enough, and exact in every constant column."""
    step = max(1, views[0].shape[0] // 64)
    sample = np.hstack([dense(view[::step]) for view in views], dtype=dtype)
    steps = sample - sample[0]
    mean = sample[0] + steps.mean(axis=0)
    return np.zeros_like(mean) if (np.abs(mean) <= 2 * steps.std(axis=0)).all() else mean


def _squared(views: Sequence[Any], origin: Array, size: int, resolution: float) -> Scatter:
    count, width = views[0].shape[0], len(origin)
    total, squares = sums_and_products(views, origin, size)
    resolution *= float(squares.diagonal().real.max())
    # In this order both terms are whole numbers for bytes, so their difference is exact.
    squares *= count
    for part in chunk_slices(width, 128):
        squares[part] -= np.outer(total[part].conj(), total)
    squares /= count
    totals = (count, float(count), float(count), origin.astype(total.dtype), total / count)
    return Scatter(*totals, np.empty((0, width), total.dtype), squares, resolution)


def _centred(
    views: Sequence[Any], weights: Array | None, part: slice, arithmetic: Arithmetic
) -> Scatter:
    block = np.hstack([dense(view) for view in views], dtype=_double(views))
    weights = np.ones(len(block)) if weights is None else weights[part].astype(float)
    origin = block[weights.argmax()].copy()
    block -= origin
    weight = float(weights.sum())
    offset = weights @ block / (weight or 1)
    block -= offset
    if (weights != 1).any():
        block *= np.sqrt(weights)[:, None]
    totals = (int(np.count_nonzero(weights)), weight, float(weights @ weights), origin, offset)
    if arithmetic == "root":
        return Scatter(*totals, shortened(block))
    squares = block.conj().T @ block
    resolution = float(_RESOLUTION["double"] * squares.diagonal().real.max())
    return Scatter(*totals, block[:0].copy(), squares, resolution)
