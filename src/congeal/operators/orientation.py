"""Maps of edge strength in eight directions, pooled over a glyph's frame."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from congeal.arrays import Array
from congeal.jit import kernel

CHANNELS = 8  # Eight float32 values fill one 256-bit register.
_SIZE = 32
_EDGE_SIGMA = 0.8


def orientation_maps(glyphs: Array, cells: int, blurs: Sequence[float]) -> Array:
    """Pooled edge strength of (n, 32, 32) glyphs, as (n, len(blurs), cells, cells, 8) float32.

    Each gradient's magnitude is shared between the two nearest of eight signed directions, blurred,
    and averaged down. The square root evens out strong and faint edges; each map has unit length.
    """
    glyphs = np.ascontiguousarray(glyphs, np.float32).reshape(-1, _SIZE, _SIZE)
    maps = np.empty((len(glyphs), len(blurs), cells, cells, CHANNELS), np.float32)
    pooling = np.stack([pooling_matrix(cells, blur) for blur in blurs])
    _orientation_maps(glyphs, *_edge_filters(), pooling, maps)
    return maps


def pixel_maps(glyphs: Array, cells: int, blurs: Sequence[float]) -> Array:
    """Blurred ink in the layout of `orientation_maps`: channel 0 holds it, the rest are zero."""
    maps = np.zeros((len(glyphs), len(blurs), cells, cells, CHANNELS), np.float32)
    for level, blur in enumerate(blurs):
        pooled = pooling_matrix(cells, blur) @ glyphs @ pooling_matrix(cells, blur).T
        length = np.linalg.norm(pooled, axis=(1, 2), keepdims=True)
        maps[:, level, :, :, 0] = pooled / np.maximum(length, 1e-12)
    return maps


@cache
def pooling_matrix(cells: int, blur: float) -> Array:
    """The (cells, 32) matrix that blurs a column and averages it down."""
    weights = _gaussian(blur).reshape(cells, -1, _SIZE).mean(axis=1)
    return np.where(weights > 0.01 * weights.max(), weights, 0).astype(np.float32)


def _gaussian(sigma: float) -> Array:
    offsets = np.arange(_SIZE) - np.arange(_SIZE)[:, None]
    return np.exp(-0.5 * (offsets / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))


@cache
def _edge_filters() -> tuple[Array, Array]:
    offsets = np.arange(-2, 3)
    smooth = np.exp(-0.5 * (offsets / _EDGE_SIGMA) ** 2)
    return smooth.astype(np.float32), (offsets * smooth).astype(np.float32)


@kernel
def _orientation_maps(
    glyphs: Array, smooth: Array, slope: Array, pooling: Array, maps: Array
) -> None:
    cells = pooling.shape[1]
    # Rows are 36 long with a zero margin, so that each filter is one long loop over the image.
    pitch = _SIZE + 4
    padded = np.zeros(pitch * pitch + 4, np.float32)
    work = np.zeros((4, pitch * _SIZE + 4), np.float32)
    edges = np.empty((_SIZE, CHANNELS * _SIZE), np.float32)
    pooled_rows = np.empty((cells, CHANNELS * _SIZE), np.float32)
    by_column = np.empty((_SIZE, cells * CHANNELS), np.float32)
    pooled = np.empty((cells, cells * CHANNELS), np.float32)
    for i in range(len(glyphs)):
        for y in range(_SIZE):
            row = padded[(y + 2) * pitch + 2 :]
            for x in range(_SIZE):
                row[x] = glyphs[i, y, x]
        _filter(padded, smooth, pitch, work[0])
        _filter(padded, slope, pitch, work[1])
        _filter(work[0], slope, 1, work[2, : pitch * _SIZE])
        _filter(work[1], smooth, 1, work[3, : pitch * _SIZE])
        for y in range(_SIZE):
            _share_between_directions(work[2, y * pitch :], work[3, y * pitch :], edges[y])
        for level in range(len(pooling)):
            _pool(pooling[level], edges, pooled_rows)
            for x in range(_SIZE):
                for k in range(cells * CHANNELS):
                    by_column[x, k] = pooled_rows[k // CHANNELS, k % CHANNELS * _SIZE + x]
            _pool(pooling[level], by_column, pooled)
            _root_to_unit_length(pooled.reshape(-1))
            for y in range(cells):
                for x in range(cells):
                    for channel in range(CHANNELS):
                        maps[i, level, y, x, channel] = pooled[x, y * CHANNELS + channel]


@kernel
def _filter(source: Array, taps: Array, stride: int, target: Array) -> None:
    a, b, c, d = source[stride:], source[2 * stride :], source[3 * stride :], source[4 * stride :]
    t0, t1, t2, t3, t4 = taps[0], taps[1], taps[2], taps[3], taps[4]
    for p in range(len(target)):
        target[p] = t0 * source[p] + t1 * a[p] + t2 * b[p] + t3 * c[p] + t4 * d[p]


@kernel
def _share_between_directions(dx: Array, dy: Array, channels: Array) -> None:
    """Write a gradient as the sum of its nearest axis and its nearest diagonal: no arctangent."""
    zero, root2 = np.float32(0), np.float32(np.sqrt(2))
    for x in range(_SIZE):
        right, down = dx[x], dy[x]
        channels[x] = max(right - abs(down), zero)
        channels[_SIZE + x] = root2 * max(min(right, down), zero)
        channels[2 * _SIZE + x] = max(down - abs(right), zero)
        channels[3 * _SIZE + x] = root2 * max(min(-right, down), zero)
        channels[4 * _SIZE + x] = max(-right - abs(down), zero)
        channels[5 * _SIZE + x] = root2 * max(min(-right, -down), zero)
        channels[6 * _SIZE + x] = max(-down - abs(right), zero)
        channels[7 * _SIZE + x] = root2 * max(min(right, -down), zero)


@kernel
def _pool(weights: Array, source: Array, target: Array) -> None:
    for cell in range(len(weights)):
        for p in range(source.shape[1]):
            target[cell, p] = 0
        for row in range(_SIZE):
            weight = weights[cell, row]
            if weight > 0:
                for p in range(source.shape[1]):
                    target[cell, p] += weight * source[row, p]


@kernel
def _root_to_unit_length(values: Array) -> None:
    total = np.float32(1e-20)
    for p in range(len(values)):
        total += values[p]
    scale = np.float32(1) / total
    for p in range(len(values)):
        values[p] = np.sqrt(values[p] * scale)
