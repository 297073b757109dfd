"""Invented alphabets, and simulated people who write them.

A letter is a walk over a small lattice, joined by lines and arcs, with the pen sometimes lifted.
Because walks come back to their own points, they have loops and junctions, which each writer
leaves open, closes or overshoots. Points are complex numbers, x + iy.
"""

import numpy as np

from congeal.arrays import Array
from congeal.jit import kernel
from congeal.training.shapes import EXTENT, FIELD, Shapes

_SEGMENTS = 8
_SAMPLES = 36
_ROWS = 3  # Lattice points are numbered down each column in turn.
_SIBLINGS = 4
_FARTHEST = 10
_LEAST_DIFFERENCE = 7.5  # Two letters differ if some ink of one is this far from all of the other.

# The lattice points visited (9), and for each segment its bend (8) and whether it is inked (8).
Letter = tuple[Array, Array, Array]


def invented_alphabet(
    classes: int, views: int, rng: np.random.Generator, flowing: bool = False
) -> Shapes:
    """Draw each of `classes` new letters `views` times. Most have siblings one edit away.

    `flowing` letters are longer, and travel from left to right in humps and curls.
    """
    columns = 6 if flowing else 3
    lattice = (np.arange(columns)[:, None] + 1j * np.arange(_ROWS)).ravel()
    lattice += 0.13 * _complex_normal(lattice.shape, rng)
    lattice = lattice.real * rng.uniform(0.75 if flowing else 0.55, 1.1) + 1j * lattice.imag
    complexity = 8 if flowing else rng.choice([3, 4, 4, 5, 5, 6])
    roundness = rng.uniform(0.35, 1)
    letters: list[Letter] = []
    while len(letters) < classes:
        for _ in range(classes // _SIBLINGS + 2):
            stops = _flowing_walk(columns, rng) if flowing else _free_walk(columns, rng)
            root = _new_letter(stops, complexity, roundness, rng)
            letters += [root, *(_edited(root, columns, rng) for _ in range(_SIBLINGS - 1))]
        letters = _legible_and_distinct(letters, lattice)
    stops, bends, inked = (np.repeat(part, views, axis=0) for part in _stack(letters[:classes]))
    return _write(lattice, stops, bends, inked, rng)


def _stack(letters: list[Letter]) -> list[Array]:
    return [np.array(part) for part in zip(*letters, strict=True)]


def _complex_normal(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0]


def _free_walk(columns: int, rng: np.random.Generator) -> Array:
    return np.cumsum(rng.integers(1, _ROWS * columns, _SEGMENTS + 1)) % (_ROWS * columns)


def _flowing_walk(columns: int, rng: np.random.Generator) -> Array:
    column = np.clip(np.cumsum(rng.choice([-1, 0, 0, 1, 1, 1, 1], _SEGMENTS + 1)), 0, columns - 1)
    return _ROWS * column + np.cumsum(rng.integers(1, _ROWS, _SEGMENTS + 1)) % _ROWS


def _new_letter(
    stops: Array, complexity: int, roundness: float, rng: np.random.Generator
) -> Letter:
    count = rng.integers(max(complexity - 3, 2), complexity + 1)
    chances = rng.random((5, _SEGMENTS))
    if count > 1 and chances[4, 0] < 0.35:
        stops[count] = stops[count - 2 - int(chances[4, 1] * min(count - 1, 3))]
    # A hand tends to go on curving the same way.
    way = np.cumprod(np.where(chances[0] < 0.35, -1, 1)) * (1 if chances[4, 2] < 0.5 else -1)
    bends = way * (0.55 + 1.15 * chances[1]) * (chances[2] < roundness)
    inked = (chances[3] > 0.2) & (np.arange(_SEGMENTS) < count)
    inked[0] = True
    # An arc as tall as the letter must be shallow, or it would cross its neighbours.
    return stops, bends * (0.75 if complexity == _SEGMENTS else 1), inked


def _edited(letter: Letter, columns: int, rng: np.random.Generator) -> Letter:
    stops, bends, inked = (part.copy() for part in letter)
    last = np.flatnonzero(inked)[-1]
    kind, at = rng.random(), rng.integers(last + 1)
    if kind < 0.45:
        stop = rng.integers(last + 2)
        column = min(max(stops[stop] // _ROWS + rng.integers(-1, 2), 0), columns - 1)
        stops[stop] = _ROWS * column + rng.integers(_ROWS)
    elif kind < 0.7:
        bends[at] = -bends[at] if bends[at] else rng.choice([-1.4, 1.4])
    elif kind < 0.85 and at > 0:
        inked[at] = not inked[at]
    else:
        inked[min(last + rng.integers(1, 3), _SEGMENTS - 1)] = True
    return stops, bends, inked


def _legible_and_distinct(letters: list[Letter], lattice: Array) -> list[Letter]:
    stops, bends, inked = _stack(letters)
    points = lattice[stops]
    curves = _curves(points, *_handles(points, bends, inked, np.zeros(bends[:, 1:].shape)))
    shapes = _centre_lines(curves, inked)
    fields = shapes.distances()[:, ::2, ::2].reshape(len(letters), -1)
    on_ink = (fields < 1.5).astype(np.float32)
    stands_out = on_ink @ (fields > _LEAST_DIFFERENCE).astype(np.float32).T > 0
    repeats = np.tril(~(stands_out | stands_out.T), -1).any(axis=1)
    # A stroke 3 pixels wide covers 0.75 of these coarse pixels a unit of length, unless it tangles.
    is_legible = (on_ink.sum(axis=1) > 0.69 * shapes.length) & (shapes.length < 5 * EXTENT)
    return [letters[index] for index in np.flatnonzero(is_legible & ~repeats)]


def _write(
    lattice: Array, stops: Array, bends: Array, inked: Array, rng: np.random.Generator
) -> Shapes:
    count = len(stops)
    haste = rng.uniform(0.5, 1.3, (count, 1))
    own_lattice = lattice + 0.14 * haste * _complex_normal((count, len(lattice)), rng)
    points = np.take_along_axis(own_lattice, stops, axis=1)
    points += 0.07 * haste * _complex_normal(stops.shape, rng)
    bends = bends * (1 + 0.13 * haste * rng.standard_normal(bends.shape))
    bends = np.clip(bends + 0.13 * haste * rng.standard_normal(bends.shape), -1.9, 1.9)

    # A corner is drawn sharp, rounded, or now and then as a small loop.
    joints = (count, _SEGMENTS - 1)
    rounding = rng.random((count, 1)) * rng.uniform(0, 0.7, joints)
    rounding = np.where(rng.random(joints) < 0.09, -rng.uniform(0.6, 1.5, joints), rounding)
    leaving, arriving = _handles(points, bends, inked, rounding)

    joined = inked[:, 1:] & inked[:, :-1]
    starts = inked & ~np.pad(joined, ((0, 0), (1, 0)))
    ends = inked & ~np.pad(joined, ((0, 0), (0, 1)))
    overshoot = 0.09 * haste * rng.standard_normal((2, *bends.shape))
    curves = _curves(points, leaving, arriving, starts * overshoot[0], 1 + ends * overshoot[1])

    # The pen flicks as it lands and lifts.
    flicks = np.exp(2j * np.pi * rng.random((2, *bends.shape)))
    flicks *= rng.uniform(0.1, 0.4, flicks.shape) * (rng.random(flicks.shape) < 0.13)
    ramp = np.linspace(1, 0, 7)[:-1] ** 1.5
    curves[..., : len(ramp)] += (starts * flicks[0])[..., None] * ramp
    curves[..., -len(ramp) :] += (ends * flicks[1])[..., None] * ramp[::-1]
    return _centre_lines(curves, inked)


def _handles(points: Array, bends: Array, inked: Array, rounding: Array) -> tuple[Array, Array]:
    """Bézier handles that make each segment an arc, and each gentle joint smooth."""
    chords = np.diff(points, axis=1) / (3 * np.cos(bends / 2) ** 2) + 1e-6
    leaving, arriving = chords * np.exp(1j * bends), chords * np.exp(-1j * bends)
    before, after = arriving[:, :-1], leaving[:, 1:]
    turn = np.angle(after / before) * (inked[:, 1:] & inked[:, :-1])
    is_loop = (rounding < 0) & (np.abs(turn) > 1.4)
    through = before * np.exp(0.5j * turn) / np.abs(before) * rounding * is_loop * 0.8
    smoothing = np.clip((1.5 - np.abs(turn)) / 0.6, np.maximum(rounding, 0), 1)
    arriving[:, :-1] = before * np.exp(0.5j * turn * smoothing) + through
    leaving[:, 1:] = after * np.exp(-0.5j * turn * smoothing) + through
    return leaving, arriving


def _curves(
    points: Array,
    leaving: Array,
    arriving: Array,
    first: Array | float = 0,
    last: Array | float = 1,
) -> Array:
    """(n, segments, samples): points along each segment, from parameter `first` to `last`."""
    t = np.linspace(first, last, _SAMPLES, axis=-1, dtype=np.float32)
    chords = np.diff(points, axis=1)
    cubic = 3 * (leaving + arriving) - 2 * chords
    quadratic = 3 * chords - 6 * leaving - 3 * arriving
    a, b, c, d = (
        term.astype(np.complex64)[..., None]
        for term in (cubic, quadratic, 3 * leaving, points[:, :-1])
    )
    return ((a * t + b) * t + c) * t + d


def _centre_lines(curves: Array, inked: Array) -> Shapes:
    count = len(curves)
    visible = np.where(inked[..., None], curves, curves[:, :1, :1]).reshape(count, -1)
    xy = np.stack([visible.real, visible.imag], axis=1)
    low, high = xy.min(axis=2, keepdims=True), xy.max(axis=2, keepdims=True)
    scale = EXTENT / (np.max(high - low, axis=1, keepdims=True) + np.float32(1e-3))
    xy = (xy - (low + high) / 2) * scale + np.float32((FIELD - 1) / 2)
    squared = np.full((count, FIELD, FIELD), _FARTHEST**2, np.float32)
    _stamp(xy, np.repeat(inked, _SAMPLES, axis=1), squared)
    length = (np.abs(np.diff(curves[..., ::5])).sum(axis=2) * inked).sum(axis=1) * scale.ravel()
    return Shapes.from_distances(np.sqrt(squared), np.zeros(count), length + 1)


@kernel
def _stamp(xy: Array, inked: Array, squared: Array) -> None:
    """Lower each pixel of `squared` (n, 64, 64) to its squared distance from the nearest point."""
    across = np.empty(FIELD, np.float32)
    for i in range(len(xy)):
        for p in range(xy.shape[2]):
            if not inked[i, p]:
                continue
            x, y = xy[i, 0, p], xy[i, 1, p]
            for column in range(FIELD):
                across[column] = (np.float32(column) - x) * (np.float32(column) - x)
            for row in range(max(int(y) - _FARTHEST + 1, 0), min(int(y) + _FARTHEST + 1, FIELD)):
                line, down = squared[i, row], (np.float32(row) - y) * (np.float32(row) - y)
                for column in range(len(line)):
                    line[column] = min(line[column], across[column] + down)
