"""Find the pixels that were not truly matched, and fill them from their surroundings."""

import cv2
import numpy as np
from scipy import ndimage

from congeal.arrays import Array
from congeal.stereo import lanes
from congeal.stereo.lanes import LANES, lanes_kernel, load, store

AGREEMENT = 0.75  # Pixels by which the two views' maps may differ.
LEAST_LEAD = 0.05  # A share of the nearest rival's cost.
SPECKLE_AREA = 30
COLOUR_TOLERANCE = 160  # Summed over three channels of 0..1023.
FILLED_VOTE = 0.3  # A filled pixel's weight in the median, beside a measured one's.
VOTE_RADIUS = 8.0
EDGE_RADIUS = 1
# The length of a step right, left, and up or down, in levels of colour. A hidden surface usually
# continues the one on its left.
STEP_LENGTHS = (3, 10, 6)
FARTHEST = 1000
SAME_SURFACE = 1.5  # Pixels of disparity.

MAX_DISPARITIES = 2000  # So that sixteenths of a pixel fit int16.

_SUBPIXELS = 16
_VOTE_ROWS = np.array([-11, -8, -5, -3, -1, 0, 1, 3, 5, 8, 11])
_RIM = LANES // 2


@lanes_kernel
def cross_check(left: Array, right: Array, valid: Array) -> None:
    """Clear `valid` where the right view's own match does not lead back."""
    height, width = left.shape
    for y in range(height):
        for x in range(width):
            column = np.int32(np.rint(x - left[y, x]))
            if not 0 <= column < width or abs(right[y, column] - left[y, x]) > AGREEMENT:
                valid[y, x] = False


def without_speckles(disparity: Array, valid: Array, area: int = SPECKLE_AREA) -> Array:
    """`valid`, less the small islands of disparity that chance matches make."""
    fixed = ((disparity - disparity.min()) * _SUBPIXELS + 2 * _SUBPIXELS).astype(np.int16) * valid
    cv2.filterSpeckles(fixed, 0, area, _SUBPIXELS)
    return fixed > 0


def filled(disparity: Array, valid: Array, right: Array, steps: Array) -> Array:
    """A dense map. `right` is the right view's map, and `steps` the left view's colour steps."""
    along_rows, by_colour = disparity.copy(), disparity.copy()
    _fill_rows(along_rows, valid)
    distance = ~valid * np.int16(FARTHEST)
    _spread_by_colour(by_colour, valid, right, steps, distance)
    # Where both name the same surface, the row's value is better on a slope.
    overrules = (distance < FARTHEST) & (np.abs(by_colour - along_rows) > SAME_SURFACE)
    np.copyto(along_rows, by_colour, where=overrules)
    return along_rows


@lanes_kernel
def _fill_rows(disparity: Array, valid: Array) -> None:
    """Give each hole the farther of its two ends, since it is the background that gets hidden."""
    height, width = disparity.shape
    for y in range(height):
        start = 0
        for x in range(width + 1):
            if x < width and not valid[y, x]:
                continue
            if start < x and (start > 0 or x < width):
                before = disparity[y, start - 1 if start else x]
                after = disparity[y, x if x < width else start - 1]
                for column in range(start, x):
                    share = (column - start + 1) / (x - start + 1)
                    if abs(after - before) < SAME_SURFACE:
                        disparity[y, column] = before + share * (after - before)
                    else:
                        disparity[y, column] = min(before, after)
            start = x + 1


@lanes_kernel
def _spread_by_colour(
    disparity: Array, valid: Array, right: Array, steps: Array, distance: Array
) -> None:
    """Give each hole pixel the disparity of the measured one that is nearest along like colours.

    A disparity is passed on only where it fits the right view: there the point must be seen,
    hidden by a nearer one, or out of frame.
    """
    height, width = disparity.shape
    for sweep in range(4):
        dy, dx = 1 - 2 * (sweep % 2), 1 if sweep in (0, 3) else -1
        for y in range(height) if dy > 0 else range(height - 1, -1, -1):
            for x in range(width) if dx > 0 else range(width - 1, -1, -1):
                if valid[y, x]:
                    continue
                for axis in range(2):
                    row, column = (y - dy, x) if axis else (y, x - dx)
                    if not (0 <= row < height and 0 <= column < width):
                        continue
                    way = distance[row, column] + steps[axis, max(y, row), max(x, column)]
                    way += STEP_LENGTHS[2 if axis else 0 if dx > 0 else 1]
                    if way < distance[y, x]:
                        offer = disparity[row, column]
                        match = np.int32(np.rint(x - offer))
                        if not 0 <= match < width or offer <= right[y, match] + 1:
                            disparity[y, x], distance[y, x] = offer, way


def continue_slopes(disparity: Array, valid: Array) -> None:
    """Carry each surface's slope on into the side strips that the right view does not reach."""
    rows = np.arange(len(disparity))[:, None]
    for values, measured in ((disparity, valid), (disparity[:, ::-1], valid[:, ::-1])):
        starts = measured.argmax(axis=1)[:, None]
        probes = np.minimum(starts + np.array([4, 16, 28]), values.shape[1] - 1)
        near, middle, far = values[rows, probes].T
        is_straight = np.abs(near + far - 2 * middle) < 0.5
        slopes = ndimage.median_filter(is_straight * (far - near) / 24, 21)[:, None]
        strip = values[:, : starts.max()]
        same = np.abs(strip - near[:, None]) < SAME_SURFACE
        strip += same * slopes * np.minimum(np.arange(strip.shape[1]) - starts, 0)


def voted(disparity: Array, valid: Array, colour: Array) -> Array:
    """In holes and at depth edges, the median over neighbours of like colour, if it is far off."""
    lowest = disparity.min()
    fixed = ((disparity - lowest) * _SUBPIXELS + 0.5).astype(np.int16)
    spread = cv2.morphologyEx(fixed, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    doubtful = ((spread > 3 * _SUBPIXELS) | ~valid).view(np.uint8)
    doubtful = cv2.dilate(doubtful, np.ones((2 * EDGE_RADIUS + 1,) * 2, np.uint8))
    planes = np.zeros((5, *np.add(fixed.shape, 2 * _RIM)), np.int16)
    inner = planes[:, _RIM:-_RIM, _RIM:-_RIM]
    inner[:3], inner[3] = colour, fixed
    inner[4] = valid * np.int16(100 * (1 - FILLED_VOTE)) + np.int16(100 * FILLED_VOTE)
    radius = np.hypot(_VOTE_ROWS[:, None], np.arange(LANES) - _RIM)
    nearness = (300 * np.exp(-((radius / VOTE_RADIUS) ** 2))).astype(np.int16)
    nearness[:, 0] = 0  # It has no mirror image, and would tilt the vote on a slope.
    result = disparity.copy()
    _vote(planes, nearness, doubtful, lowest, np.empty_like(nearness), result)
    return result


@lanes_kernel
def _vote(
    planes: Array,
    nearness: Array,
    doubtful: Array,
    lowest: float,
    weights: Array,
    disparity: Array,
) -> None:
    height, width = disparity.shape
    stride, plane = planes.shape[2], planes.shape[1] * planes.shape[2]
    # Likeness runs to 180, so that its square fits int16.
    tolerance, scale = COLOUR_TOLERANCE, 180 * 64 // COLOUR_TOLERANCE
    for y in range(height):
        for x in range(width):
            if not doubtful[y, x]:
                continue
            red, green = planes[0, y + _RIM, x + _RIM], planes[1, y + _RIM, x + _RIM]
            blue, own = planes[2, y + _RIM, x + _RIM], planes[3, y + _RIM, x + _RIM]
            every = lower = higher = top = lanes.splat(0)
            bottom = lanes.splat(lanes.LARGEST)
            for row in range(len(_VOTE_ROWS)):
                at = (y + _RIM + _VOTE_ROWS[row]) * stride + x
                apart = lanes.distance(load(planes, at), red)
                apart = apart + lanes.distance(load(planes, at + plane), green)
                apart = apart + lanes.distance(load(planes, at + 2 * plane), blue)
                alike = (lanes.distance(lanes.minimum(apart, tolerance), tolerance) * scale) >> 6
                weight = load(planes, at + 4 * plane) * load(nearness, row * LANES)
                weight = lanes.high_product(alike * alike, weight) >> 7
                store(weights, row * LANES, weight)
                value = load(planes, at + 3 * plane)
                every = every + weight
                lower = lower + lanes.where_less(value, own - _SUBPIXELS // 2, weight, 0)
                higher = higher + lanes.where_less(own + _SUBPIXELS // 2, value, weight, 0)
                bottom, top = lanes.minimum(bottom, value), lanes.maximum(top, value)
            half = lanes.total(every) // 2
            if lanes.total(lower) > half:
                low, high = np.int64(lanes.smallest(bottom)), np.int64(own)
            elif lanes.total(higher) > half:
                low, high = np.int64(own), lanes.LARGEST - lanes.smallest(top ^ lanes.LARGEST)
            else:
                continue
            while high - low > 2:
                middle, lower = (low + high) >> 1, lanes.splat(0)
                for row in range(len(_VOTE_ROWS)):
                    value = load(planes, 3 * plane + (y + _RIM + _VOTE_ROWS[row]) * stride + x)
                    lower = lower + lanes.where_less(middle, value, 0, load(weights, row * LANES))
                low, high = (low, middle) if lanes.total(lower) > half else (middle, high)
            disparity[y, x] = lowest + (low + high + 1) / (2 * _SUBPIXELS)
