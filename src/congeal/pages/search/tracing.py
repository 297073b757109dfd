"""Trace the lines that run through a square patch of ink and out at its rim.

A line explains only as much ink inside a symbol as it has outside it. A path along a line's soft
edge, or one that strays off it, is pale there, and so does not excuse a detail that lies beside it.
"""

import numpy as np

from congeal.arrays import Array
from congeal.jit import inlined, kernel

_LINE_INK = 0.24
_ENOUGH = 0.2  # A line explains a pixel that is no more than this much deeper.
_MOST_BEND = 0.4  # Radians over one radius of the symbol.


@inlined
def _length(x: float, y: float) -> float:
    """Never 0, and several times faster than `hypot`."""
    return np.sqrt(x * x + y * y + 1e-18)


@inlined
def _march(seen: Array, x: float, y: float, u: float, v: float, bend: float, gap: int) -> float:
    """The mean ink on the outer part of a path to the rim; 0 if it has a gap longer than `gap`."""
    half = len(seen) // 2
    bare, total, count = 0, 0.0, 1e-6
    for _ in range(3 * half):
        squared = (x - half) ** 2 + (y - half) ** 2
        if squared >= (half - 2) ** 2:
            return total / count
        ink = seen[np.uint32(y + 0.5), np.uint32(x + 0.5)]
        bare = 0 if ink > _LINE_INK else bare + 1
        if bare > gap:
            break
        if bare == 0 and 3 * squared > half * half:
            total, count = total + ink, count + 1
        x, y, u, v = x + u, y + v, u - bend * v, v + bend * u
    return 0.0


@inlined
def _nick(seen: Array, x: int, y: int) -> int:
    """The gap allowed in a solid line. A straight path slips off the steps of a very thin one."""
    ink = 0.0
    for row in range(max(0, y - 1), min(len(seen), y + 2)):
        for column in range(max(0, x - 1), min(len(seen), x + 2)):
            ink += seen[row, column]
    return 2 if ink < 5.5 * seen[y, x] else 0


@kernel
def _paint(lines: Array, x: float, y: float, u: float, v: float, bend: float, tone: float) -> None:
    half = len(lines) // 2
    for _ in range(3 * half):
        if (x - half) ** 2 + (y - half) ** 2 >= (half - 2) ** 2:
            return
        row, column = int(y + 0.5), int(x + 0.5)
        lines[row, column] = max(lines[row, column], tone)
        x, y, u, v = x + u, y + v, u - bend * v, v + bend * u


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
    seen: Array,
    extra: Array,
    inside: Array,
    radius: float,
    budget: float,
    crossing: Array,
    leaving: Array,
) -> None:
    """Draw the lines, straight, curved or dashed, that run through `extra` ink.

    Those that go from rim to rim are drawn in `crossing`, and those that end in the patch in
    `leaving`. The work stops once `budget` of the extra ink `inside` the symbol is on no line.
    """
    exits = _exits(seen)
    bearings = np.empty((len(exits), 3))
    turns = int(4 * radius + 8)
    compass = np.empty((turns, 2))
    for k in range(turns):
        compass[k, 0], compass[k, 1] = np.cos(np.pi * k / turns), np.sin(np.pi * k / turns)
    # The deepest ink goes first: the lines through it explain the soft edges beside them.
    for stage in range(4):
        is_inside, is_deep = stage < 2, stage % 2 == 0
        for y in range(1, len(seen) - 1):
            for x in range(1, len(seen) - 1):
                if extra[y, x] == 0 or inside[y, x] != is_inside or (extra[y, x] > 0.8) != is_deep:
                    continue
                beside = max(
                    crossing[y - 1, x], crossing[y + 1, x], crossing[y, x - 1], crossing[y, x + 1]
                )
                wanted = seen[y, x] - _ENOUGH
                if max(crossing[y, x], (crossing[y, x] + beside) / 2) >= wanted - 0.1:
                    continue
                has_way_out = _trace_solid(seen, x, y, wanted, exits, bearings, radius, crossing)
                if crossing[y, x] == 0 and beside == 0:
                    _trace_dashed(seen, x, y, compass, int(0.25 * radius + 2), crossing)
                    budget -= extra[y, x] * (is_inside and crossing[y, x] == 0 and not has_way_out)
                if budget < 0:
                    return
    _trace_leaving(seen, extra, exits, crossing, leaving)


@kernel
def _trace_leaving(
    seen: Array, extra: Array, exits: Array, crossing: Array, leaving: Array
) -> None:
    """Draw straight lines from the ink that is left over to the rim.

    Ink close beside a crossing line may not leave by that line's exit: it is a detail under it.
    """
    half = len(seen) // 2
    is_taken = np.empty(len(exits), np.bool_)
    for k in range(len(exits)):
        column, row = int(exits[k, 0] * 0.95 + 0.05 * half), int(exits[k, 1] * 0.95 + 0.05 * half)
        is_taken[k] = _is_any_within(crossing, column, row, 2)
    for y in range(len(seen)):
        for x in range(len(seen)):
            if extra[y, x] == 0 or max(crossing[y, x], leaving[y, x]) >= seen[y, x] - _ENOUGH:
                continue
            is_beside_line, gap = _is_any_within(crossing, x, y, 4), _nick(seen, x, y)
            for k in range(len(exits)):
                if not (is_taken[k] and is_beside_line):
                    distance = _length(exits[k, 0] - x, exits[k, 1] - y)
                    u, v = (exits[k, 0] - x) / distance, (exits[k, 1] - y) / distance
                    tone = _march(seen, x, y, u, v, 0.0, gap)
                    if tone > leaving[y, x]:
                        _paint(leaving, x, y, u, v, 0.0, tone)


@kernel
def _is_any_within(lines: Array, x: int, y: int, reach: int) -> bool:
    for row in range(max(0, y - reach), min(len(lines), y + reach + 1)):
        for column in range(max(0, x - reach), min(len(lines), x + reach + 1)):
            if lines[row, column] > 0:
                return True
    return False


@kernel
def _trace_solid(
    seen: Array,
    x: int,
    y: int,
    wanted: float,
    exits: Array,
    bearings: Array,
    radius: float,
    crossing: Array,
) -> bool:
    """Draw lines and then arcs through a point, until one crosses with the tone that is `wanted`.

    Returns whether any path leads from the point to the rim.
    """
    has_way_out, gap = False, _nick(seen, x, y)
    for k in range(len(exits)):
        distance = _length(exits[k, 0] - x, exits[k, 1] - y)
        u, v = (exits[k, 0] - x) / distance, (exits[k, 1] - y) / distance
        bearings[k, 0], bearings[k, 1], bearings[k, 2] = u, v, distance
        if _march(seen, x, y, u, v, 0.0, gap) > 0:
            has_way_out = True
            if _cross(seen, x, y, u, v, 0.0, gap, crossing) >= wanted:
                return True
    stride = 1 + len(exits) // 60
    for k in range(0, len(exits), stride):
        u, v, distance = bearings[k, 0], bearings[k, 1], bearings[k, 2]
        for j in range(0, k, stride):
            if u * bearings[j, 0] + v * bearings[j, 1] > -0.6:
                continue
            # The circle through the point and two exits.
            chord = _length(exits[k, 0] - exits[j, 0], exits[k, 1] - exits[j, 1])
            bend = 2 * (u * bearings[j, 1] - v * bearings[j, 0]) / chord
            if 0.02 < abs(bend) * radius < _MOST_BEND:
                sin = bend * (distance - 1) / 2
                cos = np.sqrt(max(0.0, 1 - sin * sin))
                along, down = u * cos + v * sin, v * cos - u * sin
                if _cross(seen, x, y, along, down, bend, gap, crossing) >= wanted:
                    return True
    return has_way_out


@inlined
def _cross(
    seen: Array, x: int, y: int, u: float, v: float, bend: float, gap: int, crossing: Array
) -> float:
    """Draw a path through a point if it reaches the rim both ways, and return its tone."""
    tone = _march(seen, x, y, u, v, bend, gap)
    if tone > crossing[y, x]:
        tone = min(tone, _march(seen, x, y, -u, -v, -bend, gap))
    if tone > crossing[y, x]:
        _paint(crossing, x, y, u, v, bend, tone)
        _paint(crossing, x, y, -u, -v, -bend, tone)
    return tone


@kernel
def _trace_dashed(seen: Array, x: int, y: int, compass: Array, gap: int, crossing: Array) -> None:
    for k in range(len(compass)):
        u, v = compass[k, 0], compass[k, 1]
        if (
            _march(seen, x, y, u, v, 0.0, gap) > 0
            and _is_lone_line(seen, x, y, u, v, 2 + gap / 4)
            and _is_lone_line(seen, x, y, -u, -v, 2 + gap / 4)
        ):
            _cross(seen, x, y, u, v, 0.0, gap, crossing)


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
def share_on_lines(seen: Array, edges: Array) -> float:
    """The share of an outline that lies along straight lines which run out to the rim."""
    exits = _exits(seen)
    half, count, found = len(seen) // 2, min(32, len(edges)), 0
    for k in range(count):
        x, y = half + edges[k, 0] + edges[k, 2], half + edges[k, 1] + edges[k, 3]
        for j in range(len(exits)):
            distance = _length(exits[j, 0] - x, exits[j, 1] - y)
            u, v = (exits[j, 0] - x) / distance, (exits[j, 1] - y) / distance
            is_along = abs(u * edges[k, 2] + v * edges[k, 3]) < 0.25
            if is_along and _march(seen, x, y, u, v, 0.0, 0) > 0:
                found += 1
                break
    return found / count
