"""Join the bars of a seven-segment display into digits."""

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from congeal.arrays import Array

_LEAST_SHARE = 0.6  # Of the marks larger than a dot. The rest may be a unit or a caption.
_SEGMENTS = 7
_NO_BRIDGES = np.empty((0, 2, 2))


def find_bridges(mask: Array) -> Array:
    """(n, 2, 2). Pairs of points x, y across the gaps in a display's digits; none for print.

    Digits may stand as close as their own bars do, so bars join only as a digit's can: an upright
    one with a level one at a corner, or with the upright one below it.
    """
    outlines = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    sizes = np.array([max(cv2.boundingRect(outline)[2:]) for outline in outlines])
    if len(sizes) < 2:
        return _NO_BRIDGES
    large = np.flatnonzero(sizes >= max(6, 0.4 * np.median(sizes[np.argsort(-sizes)[:9]].clip(6))))
    bars = [ends for k in large if (ends := _ends_of_bar(outlines[k])) is not None]
    if len(bars) < max(2, _LEAST_SHARE * len(large)):
        return _NO_BRIDGES
    ends = np.array(bars)
    first, second = _meeting_ends(ends)
    links = coo_array((np.ones(len(first)), (first // 2, second // 2)), (len(ends),) * 2)
    counts = np.bincount(connected_components(links, directed=False)[1])
    # Longer chains are dashed lines, or rows of strokes.
    if counts.max() > _SEGMENTS or counts[counts > 1].sum() < _LEAST_SHARE * len(large):
        return _NO_BRIDGES
    inside = (0.85 * ends + 0.15 * ends[:, ::-1]).reshape(-1, 2)
    return np.stack([inside[first], inside[second]], axis=1)


def draw_bridges(mask: Array, bridges: Array, zoom: int = 1) -> None:
    """Draw them, in place, on a mask that was enlarged `zoom` times."""
    cv2.polylines(mask, list(((bridges + 0.5) * zoom).astype(np.int32)), False, 1)


def _ends_of_bar(outline: Array) -> Array | None:
    """The two ends, left or top first, if a mark is a plain bar."""
    area = cv2.contourArea(outline)
    if area < 0.8 * cv2.contourArea(cv2.convexHull(outline)):
        return None
    centre, (width, height), degrees = cv2.minAreaRect(outline)
    length, pen = max(width, height) + 1, min(width, height) + 1
    if not 2 * pen < length < 15 * pen:
        return None
    angle = np.radians(degrees + 90 * (height > width))
    along = np.array([np.cos(angle), np.sin(angle)])
    along *= np.sign(along[np.abs(along).argmax()]) * length / 2
    return np.array([centre - along, centre + along])


def _meeting_ends(ends: Array) -> tuple[Array, Array]:
    """Which ends meet, as indices into the (bars, 2) ends laid flat."""
    along, points = ends[:, 1] - ends[:, 0], ends.reshape(-1, 2)
    length = np.median(np.linalg.norm(along, axis=1))
    first, second = KDTree(points).query_pairs(0.45 * length, output_type="ndarray").T
    is_upright = np.repeat(along[:, 1] > np.abs(along[:, 0]), 2)
    offset = np.abs(points[first] - points[second])
    in_line = is_upright[first] & is_upright[second] & (first % 2 != second % 2)
    in_line &= offset[:, 0] < 0.15 * length
    at_corner, gap = is_upright[first] != is_upright[second], np.linalg.norm(offset, axis=1)
    if at_corner.any():
        at_corner &= gap < 1.5 * np.quantile(gap[at_corner], 0.3) + 1.5
    return first[in_line | at_corner], second[in_line | at_corner]
