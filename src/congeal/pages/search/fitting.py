"""Refine coarse poses by pulling a symbol's outline onto the page's edges."""

import numpy as np

from congeal.arrays import Array
from congeal.jit import inlined, kernel

_RING = 32  # Points round a symbol at which the paper is sampled.
_GOLDEN_ANGLE = 2.39996
_FARTHEST = 30  # Steps searched on either side of an edge point.


@inlined
def _at(grey: Array, x: float, y: float) -> float:
    x = min(max(x, 0.0), grey.shape[1] - 1.001)
    y = min(max(y, 0.0), grey.shape[0] - 1.001)
    column, row = np.uint32(x), np.uint32(y)
    u, v = x - column, y - row
    right, below = column + np.uint32(1), row + np.uint32(1)
    upper = grey[row, column] * (1 - u) + grey[row, right] * u
    lower = grey[below, column] * (1 - u) + grey[below, right] * u
    return upper + (lower - upper) * v


@kernel
def fit_poses(
    grey: Array, edges: Array, radius: float, cell: float, least: float, poses: Array, fits: Array
) -> None:
    """Refine `poses` (n, 4) in place, by Gauss-Newton steps on the distances to the nearest edges.

    `fits` (n, 4) receives the share of the outline that found an edge of slope `least` or more,
    the tone of the paper, the sign of the ink's contrast with it, and how many pixels bolder
    the strokes are on each side.
    """
    profile, ring = np.empty(2 * _FARTHEST + 5), np.empty(_RING)
    system, row = np.empty((5, 6)), np.empty(6)
    for n in range(len(poses)):
        pose = poses[n]
        paper, sign = _paper(grey, pose, radius, ring)
        bolder = support = 0.0
        for step in range(6):
            reach = min(_FARTHEST, int(1.5 + cell * (1.2, 0.8, 0.4, 0.2, 0.1, 0.1)[step]))
            count = min(len(edges), 64 if step < 4 else 128)
            scale = np.hypot(pose[2], pose[3])
            system[:] = 0
            support = 0.0
            for k in range(count):
                px, py = edges[k, 0] / radius, edges[k, 1] / radius
                nx = (pose[2] * edges[k, 2] - pose[3] * edges[k, 3]) / scale
                ny = (pose[3] * edges[k, 2] + pose[2] * edges[k, 3]) / scale
                x = pose[0] + radius * (pose[2] * px - pose[3] * py) - bolder * nx
                y = pose[1] + radius * (pose[3] * px + pose[2] * py) - bolder * ny
                gap = _nearest_edge(grey, x, y, nx, ny, sign, least, reach, profile)
                if abs(gap) > reach + 0.5:
                    continue
                support += 1 / count
                weight = 1 / (1 + (gap / (0.5 * reach)) ** 2)
                row[0], row[1], row[2], row[3] = nx, ny, nx * px + ny * py, ny * px - nx * py
                row[4], row[5] = -1.0, gap
                for i in range(5):
                    for j in range(6):
                        system[i, j] += weight * row[i] * row[j]
            if support < 0.6:
                break
            # On a filled disc, bolder and larger are the same; this prefers larger.
            system[4, 4] += 0.05 * count
            system[4, 5] -= 0.05 * count * bolder
            _solve(system)
            pose[0] += system[0, 5]
            pose[1] += system[1, 5]
            pose[2] += system[2, 5] / radius
            pose[3] += system[3, 5] / radius
            bolder += system[4, 5]
        fits[n, 0], fits[n, 1], fits[n, 2], fits[n, 3] = support, paper, sign, bolder


@kernel
def _paper(grey: Array, pose: Array, radius: float, ring: Array) -> tuple[float, float]:
    """The median tone around a symbol, and whether its inside is lighter (1) or darker (-1)."""
    reach, inside = radius * np.hypot(pose[2], pose[3]), 0.0
    for k in range(_RING):
        u, v = np.cos(_GOLDEN_ANGLE * k), np.sin(_GOLDEN_ANGLE * k)
        value = _at(grey, pose[0] + (1.15 * reach + 2) * u, pose[1] + (1.15 * reach + 2) * v)
        slot = k
        while slot > 0 and ring[slot - 1] > value:
            ring[slot] = ring[slot - 1]
            slot -= 1
        ring[slot] = value
    paper = ring[_RING // 2]
    for k in range(_RING // 2):
        u, v = np.cos(np.pi * k / 16) * reach / 12, np.sin(np.pi * k / 16) * reach / 12
        for t in range(-12, 13):
            gap = _at(grey, pose[0] + t * u, pose[1] + t * v) - paper
            inside += gap * abs(gap)
    return paper, 1.0 if inside > 0 else -1.0


@inlined
def _nearest_edge(
    grey: Array,
    x: float,
    y: float,
    nx: float,
    ny: float,
    sign: float,
    least: float,
    reach: int,
    profile: Array,
) -> float:
    """How far along a normal the ink begins; infinite if it does not within `reach`."""
    for t in range(2 * reach + 5):
        profile[t] = sign * _at(grey, x + (t - reach - 2) * nx, y + (t - reach - 2) * ny)
    best, gap = 0.0, np.inf
    for t in range(2, 2 * reach + 3):
        rise = profile[t + 1] - profile[t - 1]
        before, after = profile[t] - profile[t - 2], profile[t + 2] - profile[t]
        if rise > least and rise >= before and rise > after:
            merit = rise / (1 + 2 * abs(t - reach - 2) / reach)
            if merit > best:
                best = merit
                gap = t - reach - 2 + (before - after) / (2 * (before + after - 2 * rise))
    return gap


@kernel
def _solve(system: Array) -> None:
    """Gauss-Jordan elimination, damped for the motions that leave an outline where it is."""
    for i in range(5):
        system[i, i] += 0.2
    for i in range(5):
        for j in range(5, i - 1, -1):
            system[i, j] /= system[i, i]
        for k in range(5):
            if k != i:
                for j in range(5, i - 1, -1):
                    system[k, j] -= system[k, i] * system[i, j]
