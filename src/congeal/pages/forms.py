"""The rows of boxes on a form, whose sides are too short to be told from strokes as rules are."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from congeal.arrays import Array

_SMALLEST_CELL = 14
_THINNEST = 10  # A cell is at least this many times as wide as its walls.
_MOST_ROWS = 3.5  # The lines of a taller grid are long enough to be erased as rules.
_SOFT_EDGE = 2


def find_walls(mask: Array) -> tuple[Array, int] | None:
    """A mask of the walls of a form's boxes, and their greatest width; None if there are none.

    A frame may also be part of a symbol. So three like boxes must stand in a row, and the middle
    one must hold a glyph with room to spare.
    """
    corners, thickness = _rectangular_holes(mask)
    if len(corners) < 3:
        return None
    centres, sides = corners.mean(axis=1), np.ptp(corners, axis=1)
    # A cell's neighbour stands one width away, and a little more if it has walls of its own.
    steps = sides * (1.25, 0)
    tree = KDTree(centres)
    has_neighbour = []
    for sign in (-1, 1):
        gap, other = tree.query(centres + sign * steps)
        has_neighbour.append((gap < 0.4 * sides[:, 0]) & _are_alike(sides, sides[other]))
    is_cell = np.zeros(len(corners), bool)
    for k in np.flatnonzero(np.all(has_neighbour, axis=0)):
        if not is_cell[k] and _holds_a_glyph(mask, corners[k]):
            is_cell |= _are_alike(sides, sides[k])
    if not is_cell.any():
        return None
    inside, cells = np.zeros_like(mask), list(np.rint(corners[is_cell]).astype(np.int32))
    cv2.fillPoly(inside, cells, 1)
    reach = round(2 * np.median(thickness[is_cell])) + _SOFT_EDGE
    outer = cv2.dilate(inside, None, iterations=reach)
    cv2.polylines(inside, cells, True, 0)  # Neighbours' outlines meet on the wall between them.
    return outer > cv2.erode(inside, None, iterations=_SOFT_EDGE - 1), reach + _SOFT_EDGE


def erase_walls(ink: Array, walls: Array, width: int) -> None:
    """Erase the walls in place, but not the strokes that cross them above or below."""
    kept = cv2.morphologyEx(ink * ~walls, cv2.MORPH_CLOSE, np.ones((width + 2 | 1, 1), np.uint8))
    np.minimum(ink, kept, out=ink, where=walls)


def _rectangular_holes(mask: Array) -> tuple[Array, Array]:
    """The (n, 4, 2) corners of each, and the thickness of its share of the walls."""
    outlines, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    by_frame: dict[int, list[Array]] = {}
    for outline, frame in zip(outlines, family[0, :, 3] if outlines else (), strict=True):
        if frame >= 0 and min(cv2.boundingRect(outline)[2:]) >= _SMALLEST_CELL:
            by_frame.setdefault(frame, []).append(cv2.convexHull(outline))
    corners, thickness = [], []
    for frame, holes in by_frame.items():
        solid = cv2.contourArea(outlines[frame]) - sum(map(cv2.contourArea, holes))
        wall = max(0, solid / sum(cv2.arcLength(hole, True) for hole in holes)) + 1
        tallest = min(cv2.minAreaRect(outlines[frame])[1])
        for hole in holes:
            rectangle = cv2.minAreaRect(hole)
            short, long = sorted(rectangle[1])
            is_boxy = cv2.contourArea(hole) > 0.93 * short * long and long < 2 * short
            if is_boxy and short > _THINNEST * wall and tallest < _MOST_ROWS * long:
                corners.append(cv2.boxPoints(rectangle))
                thickness.append(wall)
    return np.array(corners), np.array(thickness)


def _are_alike(sides: Array, other_sides: Array) -> Array:
    return np.asarray((np.abs(sides / other_sides - 1) < 0.12).all(axis=1))


def _holds_a_glyph(mask: Array, corners: Array) -> bool:
    x, y, width, height = cv2.boundingRect(corners.clip(0))
    area = mask[y : y + height, x : x + width]
    inside = cv2.fillPoly(np.zeros_like(area), [np.rint(corners - (x, y)).astype(np.int32)], 1)
    inside = cv2.erode(inside, None, iterations=_SOFT_EDGE + 1, borderValue=0)
    across, down = cv2.boundingRect(area * inside)[2:]
    return down > 0.25 * height and across < 0.75 * width
