"""Kernels that tell ink from paper in a crop: either polarity, any range, shaded or noisy."""

import numpy as np

from congeal.arrays import Array
from congeal.jit import inlined, kernel

CERTAIN = 10.0  # The polarity evidence of a crop whose whole border is paper.
_BINS = 256
_PEN_OF_AREA = 4 / np.pi  # A stroke's width, from its area over its rising edges along x and y.
_FAINTEST_MARK = 0.35  # A mark that never gets this dark is a stain or show-through.


def ink_of(grey: Array, lean: float = 0.0) -> Array:
    """`extract_ink` for one (h, w) float32 image of any range, as a new array."""
    ink = np.ascontiguousarray((grey - grey.min()) / (np.ptp(grey) or 1), np.float32)
    leans = np.array([lean], np.float32)
    extract_ink(ink.reshape(-1), np.array([ink.shape]), leans, *np.empty((2, 1), np.float32))
    return ink


@kernel
def extract_ink(pixels: Array, shapes: Array, lean: Array, evidence: Array, pen: Array) -> None:
    """Turn images, stored end to end and scaled to 0..1, into ink 1 on paper 0, in place.

    `evidence[i]` receives the log-odds that image i has light ink, and `lean[i]` is added to it
    before the choice is made. `pen[i]` receives its stroke width in pixels. An image with no
    mark on it becomes all zero.
    """
    largest = 0
    for i in range(len(shapes)):
        largest = max(largest, shapes[i, 0] * shapes[i, 1])
    spare = np.empty(largest, np.float32)
    queue = np.empty(largest, np.int32)
    start = 0
    for i in range(len(shapes)):
        height, width = shapes[i, 0], shapes[i, 1]
        flat = pixels[start : start + height * width]
        start += height * width
        image = flat.reshape(height, width)
        _remove_rim(image)
        is_clean = _border_is(image, np.float32(0)) or _border_is(image, np.float32(1))
        if not is_clean:
            if not _remove_smooth_shading(image):
                _remove_even_slope(image)
            _stretch(flat)
        evidence[i] = _light_ink_evidence(image)
        if evidence[i] + lean[i] <= 0:
            for p in range(len(flat)):
                flat[p] = np.float32(1) - flat[p]
        if not is_clean:
            _remove_paper(image, flat, spare, abs(evidence[i]) == CERTAIN)
        pen[i] = _drop_specks(flat, height, width, spare, queue)


@inlined
def _border_point(k: int, height: int, width: int) -> tuple[int, int]:
    """Row and column of the k-th of the 2 (height + width) border points."""
    if k < 2 * width:
        return (k & 1) * (height - 1), k >> 1
    return (k >> 1) - width, (k & 1) * (width - 1)


@kernel
def _border_is(image: Array, level: np.float32) -> bool:
    height, width = image.shape
    for k in range(2 * (height + width)):
        y, x = _border_point(k, height, width)
        if image[y, x] != level:
            return False
    return True


@kernel
def _stretch(flat: Array) -> None:
    """Scale to 0..1 again. If almost all the range was shading, what is left is rounding."""
    low = high = flat[0]
    for value in flat:
        low, high = min(low, value), max(high, value)
    gain = np.float32(1 / (high - low) if high - low > 0.06 else 0)
    for p in range(len(flat)):
        flat[p] = (flat[p] - low) * gain


@kernel
def _remove_rim(image: Array) -> None:
    """Paint out a dark box, or the table round a card, with the paper inside it.

    A rim about as thick as the strokes inside it may be part of the glyph, and stays.
    """
    height, width = image.shape
    top, left, bottom, right = 0, 0, height, width
    while bottom - top > 12 and right - left > 12:
        if _count_dark(image, top, top + 1, left, right) == right - left:
            top += 1
        elif _count_dark(image, bottom - 1, bottom, left, right) == right - left:
            bottom -= 1
        elif _count_dark(image, top, bottom, left, left + 1) == bottom - top:
            left += 1
        elif _count_dark(image, top, bottom, right - 1, right) == bottom - top:
            right -= 1
        else:
            break
    thickness = max(max(top, left), max(height - bottom, width - right))
    if thickness == 0:
        return
    top, left, bottom, right = top + 2, left + 2, bottom - 2, right - 2  # Past the blurred edge.
    dark = _count_dark(image, top, bottom, left, right)
    is_clear_of_edge = dark == _count_dark(image, top + 1, bottom - 1, left + 1, right - 1)
    if not is_clear_of_edge or not 0 < dark < 0.3 * (bottom - top) * (right - left):
        return
    edges = 0
    for y in range(top + 1, bottom):
        for x in range(left + 1, right):
            edges += (image[y, x] < 0.5) * ((image[y - 1, x] >= 0.5) + (image[y, x - 1] >= 0.5))
    if 0.5 < thickness * edges / (_PEN_OF_AREA * dark) < 1.8:
        return
    for y in range(height):
        for x in range(width):
            image[y, x] = image[min(max(y, top), bottom - 1), min(max(x, left), right - 1)]


@kernel
def _count_dark(image: Array, top: int, bottom: int, left: int, right: int) -> int:
    count = 0
    for y in range(top, bottom):
        for x in range(left, right):
            count += image[y, x] < 0.5
    return count


@kernel
def _remove_smooth_shading(image: Array) -> bool:
    """If the border is smooth, subtract the surface that spans it (a Coons patch)."""
    height, width = image.shape
    knots = min(16, min(height, width) // 5)
    if knots < 8:
        return False
    sides, counts = np.zeros((4, knots)), np.zeros((4, knots))  # Top, bottom, left and right.
    for k in range(2 * (height + width)):
        y, x = _border_point(k, height, width)
        side = (k & 1) + 2 * (k >= 2 * width)
        knot = x * knots // width if side < 2 else y * knots // height
        sides[side, knot] += image[y, x]
        counts[side, knot] += 1
    for side in range(4):
        for knot in range(knots):
            sides[side, knot] /= counts[side, knot]
        # Noise along a side would be drawn across the image as streaks.
        roughness = 0.0
        for knot in range(1, knots - 1):
            roughness += (
                sides[side, knot - 1] - 2 * sides[side, knot] + sides[side, knot + 1]
            ) ** 2
        if roughness > 0.045**2 * knots:
            return False
    for x in range(width):
        u = x / (width - 1)
        top = (
            _between(sides[0], u) - (1 - u) * _between(sides[2], 0.0) - u * _between(sides[3], 0.0)
        )
        bottom = (
            _between(sides[1], u) - (1 - u) * _between(sides[2], 1.0) - u * _between(sides[3], 1.0)
        )
        for y in range(height):
            image[y, x] -= top + (bottom - top) * y / (height - 1)
    for y in range(height):
        left, right = _between(sides[2], y / (height - 1)), _between(sides[3], y / (height - 1))
        for x in range(width):
            image[y, x] -= left + (right - left) * x / (width - 1)
    return True


@kernel
def _between(knots: Array, share: float) -> float:
    """Interpolate the means of equal stretches of a side, at a share of its length."""
    place = share * len(knots) - 0.5
    k = min(max(int(place), 0), len(knots) - 2)
    return knots[k] + (place - k) * (knots[k + 1] - knots[k])


@kernel
def _remove_even_slope(image: Array) -> None:
    """Subtract a plane fitted to the border, if most of the border lies on one."""
    height, width = image.shape
    if min(height, width) < 8:
        return
    count = 2 * (height + width)
    level = slope_x = slope_y = 0.0
    tolerance, kept = 2.0, 0
    for _ in range(7):
        n = sx = sy = sv = sxx = sxy = syy = sxv = syv = 0.0
        kept = 0
        for k in range(count):
            y, x = _border_point(k, height, width)
            value = image[y, x]
            gap = abs(value - level - slope_x * x - slope_y * y)
            kept += gap < 0.15
            w = 1 / (1 + (gap / tolerance) ** 2) ** 2
            n, sx, sy, sv = n + w, sx + w * x, sy + w * y, sv + w * value
            sxx, sxy, syy = sxx + w * x * x, sxy + w * x * y, syy + w * y * y
            sxv, syv = sxv + w * x * value, syv + w * y * value
        sxx, sxy, syy = sxx - sx * sx / n + 1e-9, sxy - sx * sy / n, syy - sy * sy / n + 1e-9
        sxv, syv = sxv - sx * sv / n, syv - sy * sv / n
        determinant = sxx * syy - sxy * sxy + 1e-12
        slope_x = (syy * sxv - sxy * syv) / determinant
        slope_y = (sxx * syv - sxy * sxv) / determinant
        level = (sv - slope_x * sx - slope_y * sy) / n
        tolerance = max(0.1, 0.5 * min(tolerance, 0.8))
    # A plane can also run from ink on one side to paper on the other; then the inside straddles it.
    above = below = 0
    for y in range(height):
        for x in range(width):
            gap = image[y, x] - level - slope_x * x - slope_y * y
            above, below = above + (gap > 0.25), below + (gap < -0.25)
    if kept >= 0.7 * count and min(above, below) < 0.06 * height * width:
        for y in range(height):
            for x in range(width):
                image[y, x] -= np.float32(slope_x * x + slope_y * y)


@kernel
def _light_ink_evidence(image: Array) -> float:
    """Paper usually holds the border and the corners, and more of the area.

    In a tight crop it may not, but there the ink reaches all four sides and cuts the paper up.
    """
    height, width = image.shape
    count = 2 * (height + width)
    light = light_sides = dark_sides = 0
    for k in range(count):
        y, x = _border_point(k, height, width)
        side = 1 << ((k & 1) + 2 * (k >= 2 * width))
        light += image[y, x] > 0.5
        light_sides |= side * (image[y, x] > 0.5)
        dark_sides |= side * (image[y, x] <= 0.5)
    border = light / count
    if border < 0.05 or border > 0.95:
        return CERTAIN if border < 0.5 else -CERTAIN
    area = 0.0
    for y in range(height):
        for x in range(width):
            area += image[y, x] / (height * width)
    corners = (image[0, 0] + image[0, -1] + image[-1, 0] + image[-1, -1]) / 4
    reach = int(light_sides == 15) - int(dark_sides == 15)
    pieces = min(max(_euler_number(image, False) - _euler_number(image, True), -3), 3)
    share = 6 * (0.5 - border) + 10 * (0.5 - area) + (0.5 - corners)
    return share + 1.5 * reach + 0.9 * pieces - 0.3


@kernel
def _euler_number(image: Array, is_light: bool) -> int:
    """Pieces minus holes of one tone."""
    total = 0
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            if (image[y, x] > 0.5) == is_light:
                left = x > 0 and (image[y, x - 1] > 0.5) == is_light
                up = y > 0 and (image[y - 1, x] > 0.5) == is_light
                total += 1 - left - up + (left and up and (image[y - 1, x - 1] > 0.5) == is_light)
    return total


@kernel
def _quantile(counts: Array, share: float) -> float:
    wanted, seen = share * counts.sum(), 0
    for b in range(len(counts)):
        seen += counts[b]
        if seen >= wanted:
            return b / (_BINS - 1)
    return 0.0


@kernel
def _levels(image: Array, is_grainy: bool, has_clear_border: bool) -> tuple[float, float, float]:
    """The paper's level, its noise, and the ink's level."""
    height, width = image.shape
    everywhere, paper = np.zeros(_BINS, np.int64), np.zeros(_BINS, np.int64)
    for y in range(height):
        for x in range(width):
            everywhere[_bin(image[y, x])] += 1
    if has_clear_border:
        # In a small, blurred crop most pale pixels are the edges of strokes.
        for k in range(2 * (height + width)):
            y, x = _border_point(k, height, width)
            paper[_bin(image[y, x])] += 1
    else:
        for b in range(_BINS if is_grainy else _BINS // 2):
            paper[b] = everywhere[b]
    level = _quantile(paper, 0.5)
    darkest = everywhere[int((level + 1) / 2 * (_BINS - 1)) :]
    ink = _quantile(darkest, 0.9) + (_BINS - len(darkest)) / (_BINS - 1)
    # Noise is measured on the side away from the ink, where blurred edges do not reach.
    return level, level - _quantile(paper, 0.16), ink


@inlined
def _bin(value: float) -> int:
    return min(max(int(value * (_BINS - 1) + 0.5), 0), _BINS - 1)


@kernel
def _remove_paper(image: Array, flat: Array, spare: Array, has_clear_border: bool) -> None:
    # Grain has one tone, in the middle of its range; ink and paper are two, towards its ends.
    middling = 0
    for value in flat:
        middling += abs(value - 0.5) < 0.25
    has_room = min(image.shape[0], image.shape[1]) >= 12
    is_grainy = has_room and middling > 0.55 * len(flat)
    paper, noise, ink = _levels(image, is_grainy, has_clear_border)
    if has_room and noise > 0.11 * (ink - paper):
        _smooth(image, spare[: len(flat)].reshape(image.shape))
        _stretch(flat)
        paper, noise, ink = _levels(image, is_grainy, has_clear_border)
    is_blank = ink - paper < max(4.2 * noise * is_grainy, 0.01)
    floor = np.float32(paper + min(1.5 * noise, 0.4 * (ink - paper)))
    gain = np.float32(0 if is_blank else 1 / (ink - floor))
    for p in range(len(flat)):
        flat[p] = min(max((flat[p] - floor) * gain, np.float32(0)), np.float32(1))


@kernel
def _smooth(image: Array, spare: Array) -> None:
    height, width = image.shape
    for y in range(height):
        for x in range(width):
            spare[y, x] = (
                image[y, max(x - 1, 0)] + 2 * image[y, x] + image[y, min(x + 1, width - 1)]
            )
    for y in range(height):
        above, below = spare[max(y - 1, 0)], spare[min(y + 1, height - 1)]
        for x in range(width):
            image[y, x] = (above[x] + 2 * spare[y, x] + below[x]) / 16


@kernel
def _drop_specks(flat: Array, height: int, width: int, seen: Array, queue: Array) -> float:
    """Erase marks that are faint throughout or far smaller than the pen, and return its width."""
    for p in range(len(flat)):
        seen[p] = flat[p]
    end = marks = 0
    heaviest = pen = 0.0
    for seed in range(len(flat)):
        if seen[seed] < _FAINTEST_MARK:
            continue
        head = end
        queue[end], seen[seed] = seed, 0
        end += 1
        mass = edge = 0.0
        while head < end:
            p = queue[head]
            head += 1
            y = int(np.int64(np.uint32(p) // np.uint32(width)))
            x = p - y * width
            mass += flat[p]
            edge += max(flat[p] - (flat[p - 1] if x else 0), 0)
            edge += max(flat[p] - (flat[p - width] if y else 0), 0)
            for v in range(max(y - 1, 0), min(y + 2, height)):
                for q in range(v * width + max(x - 1, 0), v * width + min(x + 2, width)):
                    if seen[q] > 0:
                        queue[end], seen[q] = q, 0
                        end += 1
        if mass > heaviest:
            heaviest, pen = mass, _PEN_OF_AREA * mass / edge
        # The queue keeps every mark, each ended by its complemented last entry.
        queue[end - 1] = ~queue[end - 1]
        marks += 1
    for p in range(len(flat)):
        flat[p] -= seen[p]
    first, mass = 0, 0.0
    for head in range(end if marks > 1 else 0):
        is_last = queue[head] < 0
        queue[head] = ~queue[head] if is_last else queue[head]
        mass += flat[queue[head]]
        if is_last:
            if mass < min(0.3 * pen * pen, 0.01 * heaviest):
                for k in range(first, head + 1):
                    flat[queue[k]] = 0
            first, mass = head + 1, 0.0
    return pen
