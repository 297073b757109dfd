"""Trace the lines that run through a square patch of ink and out at its rim."""

import numpy as np

from congeal.arrays import Array
from congeal.jit import inlined, kernel

LEAVES, CROSSES = 1, 2  # Kinds of line: one that ends in the patch, and one that goes through.
_LINE_INK = 0.24
_MOST_BEND = 0.4  # Radians over one radius of the symbol.


@inlined
def _march(
    seen: Array,
    x: float,
    y: float,
    u: float,
    v: float,
    bend: float,
    gap: int,
    trail: Array,
    kind: int,
) -> bool:
    """Whether a path stays on ink, with gaps of up to `gap`, as far as the rim. `kind` marks it."""
    half = len(seen) // 2
    bare = 0
    for _ in range(3 * half):
        if (x - half) ** 2 + (y - half) ** 2 >= (half - 2) ** 2:
            return True
        row, column = np.uint32(y + 0.5), np.uint32(x + 0.5)
        bare = 0 if seen[row, column] > _LINE_INK else bare + 1
        if bare > gap:
            return False
        if kind:
            trail[row, column] = max(trail[row, column], kind)
        x, y, u, v = x + u, y + v, u - bend * v, v + bend * u
    return False


@kernel
def _exits(seen: Array) -> Array:
    """The points of the rim that have ink, (n, 2)."""
    half = len(seen) // 2
    steps = 8 * half
    points, count = np.empty((steps, 2)), 0
    for k in range(steps):
        x = half + (half - 2) * np.cos(2 * np.pi * k / steps)
        y = half + (half - 2) * np.sin(2 * np.pi * k / steps)
        if seen[int(y + 0.5), int(x + 0.5)] > _LINE_INK:
            points[count, 0], points[count, 1] = x, y
            count += 1
    return points[:count]


@kernel
def trace_lines(
    seen: Array, extra: Array, inside: Array, radius: float, budget: float, trail: Array
) -> None:
    """Mark in `trail` the lines, straight, curved or dashed, that run through `extra` ink.

    The work stops once more than `budget` of the extra ink `inside` the symbol is on no line.
    """
    exits = _exits(seen)
    bearings = np.empty((len(exits), 3))
    turns = int(4 * radius + 8)
    compass = np.empty((turns, 2))
    for k in range(turns):
        compass[k, 0], compass[k, 1] = np.cos(np.pi * k / turns), np.sin(np.pi * k / turns)
    # The deepest ink goes first: the lines through it explain the soft edges beside them.
    for is_inside, low, high in (
        (True, 0.8, 2.0),
        (True, 0.0, 0.8),
        (False, 0.8, 2.0),
        (False, 0.0, 0.8),
    ):
        for y in range(1, len(seen) - 1):
            for x in range(1, len(seen) - 1):
                if not low < extra[y, x] <= high or inside[y, x] != is_inside:
                    continue
                beside = max(trail[y - 1, x], trail[y + 1, x], trail[y, x - 1], trail[y, x + 1])
                if max(trail[y, x], beside) == CROSSES:
                    continue
                if not _trace_solid(seen, x, y, exits, bearings, radius, trail):
                    _trace_dashed(seen, x, y, compass, int(0.25 * radius + 2), trail)
                budget -= extra[y, x] * (is_inside and trail[y, x] == 0)
                if budget < 0:
                    return


@kernel
def _trace_solid(
    seen: Array, x: int, y: int, exits: Array, bearings: Array, radius: float, trail: Array
) -> bool:
    """Mark a line or an arc from rim to rim through a point, or failing that a line to the rim."""
    for k in range(len(exits)):
        distance = np.hypot(exits[k, 0] - x, exits[k, 1] - y) + 1e-9
        u, v = (exits[k, 0] - x) / distance, (exits[k, 1] - y) / distance
        bearings[k, 0], bearings[k, 1], bearings[k, 2] = u, v, distance
        if _march(seen, x, y, u, v, 0.0, 0, trail, 0):
            if _cross(seen, x, y, u, v, 0.0, 0, trail):
                return True
            _march(seen, x, y, u, v, 0.0, 0, trail, LEAVES)
    stride = 1 + len(exits) // 40
    for k in range(0, len(exits), stride):
        u, v, distance = bearings[k, 0], bearings[k, 1], bearings[k, 2]
        for j in range(0, k, stride):
            if u * bearings[j, 0] + v * bearings[j, 1] < -0.6:
                # The circle through the point and two exits.
                chord = np.hypot(exits[k, 0] - exits[j, 0], exits[k, 1] - exits[j, 1])
                bend = 2 * (u * bearings[j, 1] - v * bearings[j, 0]) / chord
                sin = bend * (distance - 1) / 2
                cos = np.sqrt(max(0.0, 1 - sin * sin))
                heading = u * cos + v * sin, v * cos - u * sin
                if abs(bend) * radius < _MOST_BEND and _cross(
                    seen, x, y, heading[0], heading[1], bend, 0, trail
                ):
                    return True
    return False


@kernel
def _cross(
    seen: Array, x: int, y: int, u: float, v: float, bend: float, gap: int, trail: Array
) -> bool:
    """Mark a path through a point if it reaches the rim both ways."""
    for kind in (0, CROSSES):
        for way in (1, -1):
            if not _march(seen, x, y, way * u, way * v, way * bend, gap, trail, kind):
                return False
    return True


@kernel
def _trace_dashed(seen: Array, x: int, y: int, compass: Array, gap: int, trail: Array) -> None:
    for k in range(len(compass)):
        u, v = compass[k, 0], compass[k, 1]
        if (
            _march(seen, x, y, u, v, 0.0, gap, trail, 0)
            and _is_lone_line(seen, x, y, u, v, 2 + gap / 4)
            and _is_lone_line(seen, x, y, -u, -v, 2 + gap / 4)
            and _cross(seen, x, y, u, v, 0.0, gap, trail)
        ):
            return


@kernel
def _is_lone_line(seen: Array, x: int, y: int, u: float, v: float, side: float) -> bool:
    """Whether a path has ink on it and bare paper beside it near the rim, as text does not."""
    half = len(seen) // 2
    on = beside = steps = 0
    for t in range(2 * half):
        px, py = x + t * u, y + t * v
        if (0.6 * half) ** 2 < (px - half) ** 2 + (py - half) ** 2 < (half - 1) ** 2:
            steps += 1
            on += seen[int(py + 0.5), int(px + 0.5)] > _LINE_INK
            for offset in (-side, side):
                row = min(max(int(py + offset * u + 0.5), 0), 2 * half)
                column = min(max(int(px - offset * v + 0.5), 0), 2 * half)
                beside += seen[row, column] > _LINE_INK
    return on > 0.4 * steps and beside < 0.1 * steps


@kernel
def share_on_lines(seen: Array, edges: Array, trail: Array) -> float:
    """The share of an outline that lies along straight lines which run out to the rim."""
    exits = _exits(seen)
    half, count, found = len(seen) // 2, min(32, len(edges)), 0
    for k in range(count):
        x, y = half + edges[k, 0] + edges[k, 2], half + edges[k, 1] + edges[k, 3]
        for j in range(len(exits)):
            distance = np.hypot(exits[j, 0] - x, exits[j, 1] - y)
            u, v = (exits[j, 0] - x) / distance, (exits[j, 1] - y) / distance
            is_along = abs(u * edges[k, 2] + v * edges[k, 3]) < 0.25
            if is_along and _march(seen, x, y, u, v, 0.0, 0, trail, 0):
                found += 1
                break
    return found / count
