"""Semi-global matching (Hirschmüller, 2008) along four paths, with jumps cheaper at edges."""

import numpy as np

from congeal.arrays import Array
from congeal.jit import inlined
from congeal.stereo import lanes
from congeal.stereo.lanes import LANES, lanes_kernel, load, minimum, store

# The price of a change of one pixel, and of a larger one, in the units of the cost volume.
ROW_STEP, COLUMN_STEP, JUMP = 520, 400, 2000
# At a strong colour edge this share of the prices remains.
EDGE_STEP_SHARE, EDGE_JUMP_SHARE = 0.5, 0.2
EDGE_CONTRAST = 40.0

_BARRED = 16000


def best_disparities(volume: Array, steps: Array, count: int, rising: Array) -> tuple[Array, Array]:
    """The cheapest index at each pixel, to a fraction, and its lead over any rival, from 0 to 1."""
    height, width, depth = volume.shape
    likeness = np.exp(-np.arange(steps.max() + 1) / EDGE_CONTRAST)
    step = EDGE_STEP_SHARE + (1 - EDGE_STEP_SHARE) * likeness
    jump = EDGE_JUMP_SHARE + (1 - EDGE_JUMP_SHARE) * likeness
    prices = np.array([ROW_STEP * step, COLUMN_STEP * step, JUMP * jump], np.int16)
    index, lead = np.empty((2, height, width), np.float32)
    rows = lanes.aligned_empty(4, width, depth)
    _follow_paths(
        volume, steps, prices, count, rising, rows, np.zeros(width, np.int16), index, lead
    )
    return index, lead


@inlined
def _start(volume: Array, at: int, path: Array, here: int, size: int) -> None:
    for d in range(0, size, LANES):
        store(path, here + d, load(volume, at + d))


@inlined
def _advance(
    volume: Array, at: int, path: Array, last: int, here: int, floor: int, step: int, jump: int
) -> int:
    """Extend a path by one pixel, and return its least cost there. `floor` is the last one's."""
    depth = volume.shape[2]
    below, middle, least = lanes.splat(_BARRED), load(path, last), lanes.splat(_BARRED)
    for d in range(0, depth, LANES):
        above = load(path, last + d + LANES) if d + LANES < depth else lanes.splat(_BARRED)
        beside = minimum(lanes.lane_before(below, middle), lanes.lane_after(middle, above))
        cost = minimum(minimum(middle, beside + step) - floor, jump) + load(volume, at + d)
        store(path, here + d, cost)
        least = minimum(least, cost)
        below, middle = middle, above
    return lanes.smallest(least)


@lanes_kernel
def _follow_paths(
    volume: Array,
    steps: Array,
    prices: Array,
    count: int,
    rising: Array,
    rows: Array,
    floors: Array,
    index: Array,
    lead: Array,
) -> None:
    height, width, depth = volume.shape
    row = width * depth
    falling, rightward, leftward, sums = 0, row, 2 * row, 3 * row
    _start(volume, (height - 1) * row, rising, (height - 1) * row, row)
    for y in range(height - 2, -1, -1):
        for x in range(width):
            at, edge = y * row + x * depth, np.uint16(steps[1, y + 1, x])
            step, jump = prices[1, edge], prices[2, edge]
            floors[x] = _advance(volume, at, rising, at + row, at, floors[x], step, jump)

    floors[:] = 0
    _start(volume, 0, rows, falling, row)
    for y in range(height):
        top = y * row
        _start(volume, top, rows, rightward, depth)
        _start(volume, top + row - depth, rows, leftward + row - depth, depth)
        from_left = from_right = 0
        # A path along the row waits on its last pixel, so all three run together.
        for x in range(width):
            if y:
                at, edge = x * depth, np.uint16(steps[1, y, x])
                step, jump = prices[1, edge], prices[2, edge]
                floors[x] = _advance(volume, top + at, rows, at, at, floors[x], step, jump)
            if x == 0:
                continue
            at, edge = x * depth, np.uint16(steps[0, y, x])
            here, step, jump = rightward + at, prices[0, edge], prices[2, edge]
            from_left = _advance(volume, top + at, rows, here - depth, here, from_left, step, jump)
            at, edge = row - depth - at, np.uint16(steps[0, y, width - x])
            here, step, jump = leftward + at, prices[0, edge], prices[2, edge]
            from_right = _advance(
                volume, top + at, rows, here + depth, here, from_right, step, jump
            )

        for x in range(width):
            at = x * depth
            least, place = lanes.splat(lanes.LARGEST), lanes.splat(0)
            for d in range(0, depth, LANES):
                cost = load(rising, top + at + d) + load(rows, falling + at + d)
                cost = cost + load(rows, rightward + at + d) + load(rows, leftward + at + d)
                own = load(volume, top + at + d)
                cost = cost - own - own  # Every path counts this pixel; twice in all is enough.
                store(rows, sums + at + d, cost)
                place = lanes.where_less(cost, least, lanes.lane_numbers() + d, place)
                least = minimum(least, cost)
            best = lanes.smallest(lanes.where_less(lanes.smallest(least), least, count - 1, place))
            index[y, x] = best
        for x in range(width):
            best, rival = np.uint32(index[y, x]), lanes.splat(lanes.LARGEST)
            for d in range(0, depth, LANES):
                apart = lanes.distance(lanes.lane_numbers() + d, best)
                cost = load(rows, sums + x * depth + d)
                rival = lanes.where_less(apart, 2, rival, minimum(rival, cost))
            centre = np.float32(rows[3, x, best])
            lead[y, x] = np.float32(1) - centre / np.float32(max(lanes.smallest(rival), 1))
            if 0 < best < count - 1:
                before, after = np.float32(rows[3, x, best - 1]), np.float32(rows[3, x, best + 1])
                rise = max(max(before, after) - centre, np.float32(1))
                index[y, x] += (before - after) / (rise + rise)
