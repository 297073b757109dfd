"""Turn shapes into the glyphs that other hands, pens and scanners would have made of them."""

from functools import cache

import cv2
import numpy as np
import torch
from torch.nn.functional import grid_sample

from congeal.arrays import Array
from congeal.operators import normalise
from congeal.operators.normalising_kernels import SIZE
from congeal.training.shapes import EXTENT, FIELD, Shapes

_CANVAS = 48
_REACH = 1.1  # The canvas spans this many fields, so that a bent drawing stays on it.
_PIXEL = _REACH * FIELD / _CANVAS
_WIDEST_PEN = 6.5
# Canvas sides, of which a drawing spans about two thirds, and how often each is used.
_RESOLUTIONS = {48: 0.55, 32: 0.23, 24: 0.14, 18: 0.06, 14: 0.02}


def draw(shapes: Shapes, looseness: Array, wear: Array, rng: np.random.Generator) -> Array:
    """Bend, ink, scan and normalise each shape, all at random.

    Parameters
    ----------
    looseness : (n,) How far each is bent; 1 is about the difference between two hands.
    wear : (n,) From 0 to 1: how likely a fat pen is, and each kind of damage.

    Returns
    -------
    (n, 32, 32) float32, as from `normalise`.
    """
    ink = _ink(_bend(shapes.distances(), looseness, rng), shapes, wear, rng)
    sides = rng.choice(list(_RESOLUTIONS), len(ink), p=list(_RESOLUTIONS.values()))
    sides[rng.random(len(ink)) > wear] = _CANVAS
    glyphs = np.empty((len(ink), SIZE, SIZE), np.float32)
    for side in np.unique(sides):
        scans = _scan(ink[sides == side], int(side), wear[sides == side], rng)
        glyphs[sides == side] = normalise(scans, lean=100.0, n_jobs=1).images
    return glyphs


@cache
def _smooth_basis(knots: int) -> Array:
    """(knots ** 2, pixels): cubic interpolation of a coarse grid over the canvas."""
    weights = cv2.resize(np.eye(knots), (_CANVAS, knots), interpolation=cv2.INTER_CUBIC)
    return np.kron(weights, weights).astype(np.float32)


@cache
def _warp_basis() -> Array:
    y, x = np.meshgrid(*[(np.arange(_CANVAS) + 0.5) * 2 / _CANVAS - 1] * 2, indexing="ij")
    rows = [
        _REACH * x.ravel(),
        _REACH * y.ravel(),
        0.06 * _smooth_basis(4),
        0.02 * _smooth_basis(7),
    ]
    return np.vstack(rows).astype(np.float32)


@cache
def _textures(knots: int) -> Array:
    """Random canvases that vary over 1 / `knots` of their side, with a deviation near 1."""
    values = np.random.default_rng(knots).standard_normal((2048, knots**2), np.float32)
    return (values @ _smooth_basis(knots)).reshape(-1, _CANVAS, _CANVAS)


def _texture(knots: int, deviation: Array, rng: np.random.Generator) -> Array:
    textures = _textures(knots)
    return textures[rng.integers(len(textures), size=len(deviation))] * _each(deviation)


def _each(values: Array) -> Array:
    return values.astype(np.float32)[:, None, None]


def _some(chances: Array, rng: np.random.Generator) -> Array:
    return np.flatnonzero(rng.random(len(chances)) < chances)


def _bend(distances: Array, looseness: Array, rng: np.random.Generator) -> Array:
    count, basis = len(distances), _warp_basis()
    amount = looseness * rng.uniform(0.3, 1.4, count)
    weights = rng.standard_normal((count, 2, len(basis)), np.float32) * _each(amount)
    turn, shear, stretch = rng.standard_normal((3, count)) * amount * [[0.12], [0.17], [0.13]]
    cos, sin, wide, tall = np.cos(turn), np.sin(turn), np.exp(stretch), np.exp(-stretch)
    linear = np.array([[cos * wide, shear - sin], [sin, cos * tall]]).transpose(2, 0, 1)
    weights[:, :, :2] = linear / _each(np.minimum(wide, tall))
    grid = (weights.reshape(2 * count, -1) @ basis).reshape(count, 2, _CANVAS, _CANVAS)
    fields, places = torch.from_numpy(distances)[:, None], torch.from_numpy(grid)
    bent = grid_sample(fields, places.permute(0, 2, 3, 1), "bilinear", "border", False)
    return bent[:, 0].numpy()


def _ink(distances: Array, shapes: Shapes, wear: Array, rng: np.random.Generator) -> Array:
    count = len(shapes)
    # A pen that covered over half the drawing would leave nothing to recognise.
    widest = np.clip(0.24 * EXTENT**2 / shapes.length, 1.2, _WIDEST_PEN)
    pen = 0.7 + (widest - 0.7) * rng.random(count) ** (2.4 - 1.2 * wear)
    keeps_pen = (rng.random(count) < 0.3) & (shapes.pen > 0)
    pen = np.where(keeps_pen, shapes.pen, pen)
    pen = np.maximum(pen, np.maximum(0.65 * shapes.pen, shapes.pen - 1))

    broad = _some(0.1 * wear, rng)
    down, across = np.gradient(distances[broad] / np.float32(_PIXEL), axis=(1, 2))
    nib = rng.uniform(0, np.pi, len(broad))
    facing = np.minimum((across * _each(np.cos(nib)) + down * _each(np.sin(nib))) ** 2, 1)
    distances[broad] -= _each(np.minimum(pen[broad], 2.5)) * (facing - np.float32(0.35))

    for knots, share, strength in ((6, 0.35, 0.25), (24, 0.12, 0.3)):  # Pressure; ragged edges.
        rows = _some(share * wear, rng)
        deviation = strength * np.minimum(pen[rows], 3) * rng.uniform(0.3, 1.2, len(rows))
        distances[rows] += _texture(knots, deviation, rng)

    ink = np.clip(_each(0.5 + (pen - shapes.pen) / _PIXEL) - distances / np.float32(_PIXEL), 0, 1)
    for knots, share in ((12, 0.1), (24, 0.06)):  # Breaks; pitted ink.
        rows = _some(share * wear, rng)
        level = _each(rng.uniform(0.8, 1.7, len(rows)))
        ink[rows] *= np.clip(4 * (level - _texture(knots, np.ones(len(rows)), rng)), 0, 1)
    faded = _some(0.12 * wear, rng)
    ink[faded] *= np.clip(0.8 + _texture(7, np.full(len(faded), 0.18), rng), 0.3, 1)
    for row in _some(0.06 * wear, rng):  # Dirt, or the edge of a neighbour.
        start = rng.integers(3, _CANVAS - 3, 2)
        end = start + rng.integers(-2, 3, 2)
        cv2.line(ink[row], start.tolist(), end.tolist(), 1.0, int(rng.integers(1, 3)))
    return ink


def _scan(ink: Array, side: int, wear: Array, rng: np.random.Generator) -> Array:
    count = len(ink)
    for row in _some(0.2 * wear, rng):
        ink[row] = cv2.GaussianBlur(ink[row], (0, 0), rng.uniform(0.5, 1.7))
    column = ink.reshape(count * _CANVAS, _CANVAS)
    scans = cv2.resize(column, (side, count * side), interpolation=cv2.INTER_AREA)
    scans = scans.reshape(count, side, side)
    scans /= scans.max(axis=(1, 2), keepdims=True) + np.float32(1e-6)
    noisy = _some(0.1 * wear, rng)
    deviation = _each(rng.uniform(0.02, 0.2 * side / _CANVAS + 0.03, len(noisy)))
    scans[noisy] += deviation * rng.standard_normal((len(noisy), side, side), np.float32)
    if side >= 24:
        binary = np.setdiff1d(_some(0.15 * wear, rng), noisy)
        scans[binary] = scans[binary] > _each(rng.uniform(0.25, 0.5, len(binary)))
    return scans
