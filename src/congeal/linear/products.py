"""The column sums and cross-products of rows less an origin: where nearly all the time goes."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from congeal.arrays import Array
from congeal.linear.blocks import dense
from congeal.parallel import chunk_slices

# With AVX-512, OpenBLAS has a kernel for products of up to a million multiply-adds that does not
# repack its operands. In double precision, tiles of that size outrun one large product.
_TILED_ARCHITECTURES = ("SkylakeX", "Cooperlake", "SapphireRapids")
_TILE_COLUMNS, _TILE_ROWS = 32, 960
_TILED_WIDTHS = range(384, 1536)
_COPIED_ROWS = 64
# BLAS adds up a product in short stretches, which keeps a long one accurate, but not a plain sum.
_ROWS_IN_PLACE, _SUMMED_ROWS = 4096, 1024


def sums_and_products(views: Sequence[Any], origin: Array, size: int) -> tuple[Array, Array]:
    """For Z = `[*views] - origin`, (n, d): its column sums, (d,), and `Z^H Z`, (d, d).

    Blocks of `size` rows are multiplied in the dtype of `origin`, and added in double precision.
    """
    width, double = len(origin), np.result_type(origin, np.float64)
    suits_tiles = origin.dtype == np.float64 and width in _TILED_WIDTHS
    if suits_tiles and views[0].shape[0] >= _TILE_ROWS and _has_tile_kernel():
        return tiled_products(views, origin)
    total, squares = np.zeros(width, double), np.zeros((width, width), double)
    ones = np.ones(_SUMMED_ROWS, origin.dtype)
    for block in _blocks(views, origin, size):
        for part in chunk_slices(len(block), _SUMMED_ROWS):
            total += ones[: part.stop - part.start] @ block[part]
        squares += block.conj().T @ block
    return total, squares


def tiled_products(views: Sequence[Any], origin: Array) -> tuple[Array, Array]:
    """`sums_and_products` in float64, from narrow tiles of columns that each fit in cache."""
    width = len(origin)
    count = width // _TILE_COLUMNS + 1
    # A last column of ones makes the sums part of the product.
    stage = np.zeros((_COPIED_ROWS, count * _TILE_COLUMNS))
    stage[:, width] = 1
    staged = stage.reshape(_COPIED_ROWS, count, _TILE_COLUMNS).transpose(1, 0, 2)
    tiles = np.empty((count, _TILE_ROWS, _TILE_COLUMNS))
    lower = np.zeros((count, count, _TILE_COLUMNS, _TILE_COLUMNS))
    scratch = np.empty_like(lower[0])
    for part in chunk_slices(views[0].shape[0], _TILE_ROWS):
        blocks, rows = [dense(view[part]) for view in views], part.stop - part.start
        for few in chunk_slices(rows, _COPIED_ROWS):
            _centre([block[few] for block in blocks], origin, stage[: few.stop - few.start, :width])
            tiles[:, few] = staged[:, : few.stop - few.start]
        for i in range(count):
            # Without the copy, NumPy would send the tile on the diagonal to the slower syrk.
            left, out = tiles[i, :rows].copy().T, scratch[: i + 1]
            lower[i, : i + 1] += np.matmul(left, tiles[: i + 1, :rows], out=out)
    for i in range(count):
        lower[:i, i] = lower[i, :i].mT
    whole = lower.transpose(0, 2, 1, 3).reshape(stage.shape[1], -1)
    return whole[width, :width], whole[:width, :width]


@cache
def _has_tile_kernel() -> bool:
    return any(library.get("architecture") in _TILED_ARCHITECTURES for library in threadpool_info())


def _blocks(views: Sequence[Any], origin: Array, size: int) -> Iterator[Array]:
    first, parts = views[0], chunk_slices(views[0].shape[0], size)
    is_alone = len(views) == 1 and isinstance(first, np.ndarray) and first.dtype == origin.dtype
    if is_alone and min(first.strides) == first.itemsize and not origin.any():
        # BLAS can multiply these where they lie.
        yield from (first[part] for part in chunk_slices(len(first), max(size, _ROWS_IN_PLACE)))
        return
    buffer = np.empty((parts[0].stop, len(origin)), origin.dtype)
    for part in parts:
        yield _centre(
            [dense(view[part]) for view in views], origin, buffer[: part.stop - part.start]
        )


def _centre(blocks: Sequence[Array], origin: Array, out: Array) -> Array:
    np.concatenate(blocks, axis=1, out=out)
    if origin.any():
        out -= origin
    return out
