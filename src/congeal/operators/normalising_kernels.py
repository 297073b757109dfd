"""Kernels that resample ink into the standard frame by its moments."""

import numpy as np

from congeal.arrays import Array
from congeal.jit import kernel

SIZE = 32
SPREAD = 0.21 * SIZE  # The standard deviation of the ink along its longer axis, in the frame.
SLANT_REMOVED = 0.5


@kernel
def resample(ink: Array, shapes: Array, frames: Array, moments: Array, extent: Array) -> None:
    """Fill `frames` (n, 32, 32), zero on entry, from ink images stored end to end.

    `moments` (n, 5) receives the centroid x and y, the deviations along x (upright) and y, and
    the slant; `extent` (n, 2), the ink's top and bottom above the middle of the image. Both stay
    zero for an image without ink.
    """
    start = 0
    for i in range(len(shapes)):
        height, width = shapes[i, 0], shapes[i, 1]
        image = ink[start : start + height * width].reshape(height, width)
        start += height * width
        if _measure(image, moments[i]):
            _draw(image, moments[i], frames[i])
            extent[i, 0] = height / 2 - _paper_before_ink(image, 0, 1)
            extent[i, 1] = _paper_before_ink(image, height - 1, -1) - height / 2


@kernel
def _paper_before_ink(image: Array, first: int, step: int) -> float:
    """Rows of paper from one edge to the ink, counting a faint row as partly paper."""
    paper, deepest = 0.0, np.float32(0)
    for k in range(len(image)):
        for value in image[first + k * step]:
            deepest = max(deepest, value)
        paper += 1 - np.float64(deepest)
        if deepest > 0.5:
            break
    return paper


@kernel
def _measure(image: Array, moments: Array) -> bool:
    height, width = image.shape
    mass = sx = sy = sxx = sxy = syy = 0.0
    for y in range(height):
        row = image[y]
        m0 = m1 = m2 = np.float32(0)
        for x in range(width):
            offset = np.float32(np.int32(x - width // 2))
            m0 += row[x]
            m1 += row[x] * offset
            m2 += row[x] * offset * offset
        ink, lever = np.float64(m0), np.float64(m1)
        mass, sx, sxx = mass + ink, sx + lever, sxx + np.float64(m2)
        sy, sxy, syy = sy + ink * y, sxy + lever * y, syy + ink * y * y
    if mass <= 0:
        return False
    sx, sy = sx / mass, sy / mass
    # A pixel is a unit square, with a variance of 1/12.
    sxx, syy = max(sxx / mass - sx * sx, 0) + 1 / 12, max(syy / mass - sy * sy, 0) + 1 / 12
    sxy = sxy / mass - sx * sy
    # The second term keeps the slant of a nearly level dash from being huge.
    slant = sxy / (syy + 0.1 * sxx)
    shear = SLANT_REMOVED * slant
    moments[0], moments[1] = sx + width // 2, sy
    moments[2] = np.sqrt(max(sxx - 2 * shear * sxy + shear * shear * syy, 1 / 12))
    moments[3], moments[4] = np.sqrt(syy), slant
    return True


@kernel
def _draw(image: Array, moments: Array, frame: Array) -> None:
    """Resample by area: each frame pixel is the mean of the source over its footprint.

    A footprint is at least one source pixel wide, which makes enlarging bilinear.
    """
    height, width = image.shape
    longer = max(moments[2], moments[3])
    step_x, step_y = np.sqrt(moments[2] * longer) / SPREAD, np.sqrt(moments[3] * longer) / SPREAD
    half_x, half_y = max(0.6 * step_x, 0.5), max(0.6 * step_y, 0.5)
    gain = 1 / (4 * half_x * half_y)
    middle = (SIZE - 1) / 2
    running = np.zeros(width + 2, np.float32)
    line = np.empty(SIZE, np.float32)
    for y in range(height):
        row = image[y]
        total = np.float32(0)
        for x in range(width):
            total += row[x]
        if total == 0:
            continue
        total = np.float32(0)
        for x in range(width):
            total += row[x]
            running[x + 1] = total
        running[width + 1] = total
        left = moments[0] + SLANT_REMOVED * moments[4] * (y - moments[1]) - middle * step_x + 0.5
        for u in range(SIZE):
            low = min(max(left + u * step_x - half_x, 0), width)
            high = min(max(left + u * step_x + half_x, 0), width)
            a, b = np.uint32(low), np.uint32(high)
            below = running[a] + (low - a) * (running[a + np.uint32(1)] - running[a])
            above = running[b] + (high - b) * (running[b + np.uint32(1)] - running[b])
            line[u] = max(above - below, 0) * gain
        centre, reach = middle + (y - moments[1]) / step_y, (half_y + 0.5) / step_y
        for v in range(max(int(centre - reach), 0), min(int(centre + reach) + 1, SIZE)):
            at = moments[1] + (v - middle) * step_y
            overlap = np.float32(max(min(at + half_y, y + 0.5) - max(at - half_y, y - 0.5), 0))
            for u in range(SIZE):
                frame[v, u] += overlap * line[u]
