"""Glyphs cut from a page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.jit import kernel

if TYPE_CHECKING:
    import pandas as pd

BOX_COLUMNS = ["x", "y", "width", "height"]
_LEAST_SKEW = 0.008  # Less than this is not worth resampling a crop for.


@dataclass(frozen=True)
class Glyphs:
    """The glyphs of a page, in reading order. Pass this wherever images are accepted.

    `glyphs[3]` is one image; `glyphs[[3, 7]]`, a slice or a mask is a `Glyphs` of those.

    Attributes
    ----------
    boxes : (n, 4) int. The x, y, width and height of each glyph's ink on the page.
    images : n uint8 arrays. Dark on white, upright, as tall as the line, without neighbours' ink.
    line : (n,) int. Lines are numbered from 0.
    placement : (n, 2) float. The top and the bottom of the ink above the line's baseline, in
        units of the height of the line's capitals and ascenders. NaN on a line too short to tell.
    """

    boxes: Array
    images: list[Array]
    line: Array
    placement: Array

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, which: int | slice | Array | Sequence[int]) -> "Glyphs | Array":
        if isinstance(which, int | np.integer):
            return self.images[which]
        rows = np.arange(len(self))[which]
        images = [self.images[row] for row in rows]
        return Glyphs(self.boxes[rows], images, self.line[rows], self.placement[rows])

    def __repr__(self) -> str:
        return f"<Glyphs: {len(self)} on {len(set(self.line.tolist()))} lines>"

    def to_frame(self) -> "pd.DataFrame":
        """One row a glyph: its line and its box."""
        import pandas as pd

        return pd.DataFrame({"line": self.line} | dict(zip(BOX_COLUMNS, self.boxes.T, strict=True)))


@dataclass(frozen=True)
class Cutout:
    """Some ink lifted from a line, with what is needed to cut it again or to join it to more.

    Attributes
    ----------
    ink : (h, w) uint8; 0 on paper.
    core : (h, w) bool. The pixels that count as ink; the rest is their soft edge.
    x, y : where the first pixel lies on the page.
    line : the number of its line.
    baseline : the y of that line's baseline here; NaN if unknown.
    unit, slant : the size of its type in pixels, and how far that leans.
    slope : the skew of the page, as dy/dx.
    """

    ink: Array
    core: Array
    x: int
    y: int
    line: int
    baseline: float
    unit: float
    slant: float
    slope: float

    @cached_property
    def image(self) -> Array:
        """The crop that the recogniser sees."""
        return _framed(self)


def soft_edge(unit: float) -> int:
    """How many pixels around its core still belong to a glyph, in type of this size."""
    return max(2, round(unit / 12))


def fading_outwards(ink: Array, core: Array, reach: int) -> Array:
    """The ink, never deepening away from its core: where it does, it is a neighbour's soft edge."""
    kept = ink * core
    for _ in range(reach):
        kept = cv2.min(cv2.dilate(kept, None), ink)
    return kept


def as_glyphs(cutouts: Sequence[Cutout], zoom: int = 1) -> Glyphs:
    """Box, place and frame cutouts that were taken from a page enlarged `zoom` times."""
    extents = ink_extents(cutouts)
    first, last = np.rint(extents[:, :2] / zoom - 0.01), np.rint(extents[:, 2:4] / zoom + 0.01)
    boxes = np.hstack([first, np.maximum(last - first, 1)]).astype(np.int64)
    lines = np.array([(c.line, c.baseline, c.unit) for c in cutouts]).reshape(-1, 3)
    placement = (lines[:, 1:2] - extents[:, 4:]) / lines[:, 2:]
    return Glyphs(boxes, [c.image for c in cutouts], lines[:, 0].astype(np.int64), placement)


def ink_extents(cutouts: Sequence[Cutout]) -> Array:
    """(n, 6), on the page: left, top, right and bottom, then a sub-pixel top and bottom."""
    extents = np.empty((len(cutouts), 6))
    for cutout, extent in zip(cutouts, extents, strict=True):
        _extent(cutout.ink, cutout.core, extent)
    corners = np.array([(c.x, c.y) for c in cutouts]).reshape(-1, 2)
    return extents + corners[:, [0, 1, 0, 1, 1, 1]]


def _framed(cutout: Cutout) -> Array:
    """Dark on white, centred on the middle of its line, so that the crop alone shows its height."""
    height, width = cutout.ink.shape
    margin = 2 + int(0.1 * max(cutout.unit, height))
    middle = cutout.baseline - 0.4 * cutout.unit - cutout.y
    middle = height // 2 if math.isnan(middle) else round(middle)
    half = max(round(0.95 * cutout.unit), middle + 2, height - middle + 2)
    image = np.full((2 * half, width + 2 * margin), 255, np.uint8)
    np.invert(cutout.ink, out=image[half - middle : half - middle + height, margin:-margin])
    if abs(cutout.slope) < _LEAST_SKEW:
        return image
    centre = (image.shape[1] - 1) / 2, half - middle + (height - 1) / 2
    turn = cv2.getRotationMatrix2D(centre, math.degrees(math.atan(cutout.slope)), 1)
    return cv2.warpAffine(image, turn, image.shape[::-1], None, cv2.INTER_CUBIC, borderValue=255)


@kernel
def _extent(ink: Array, core: Array, out: Array) -> None:
    height, width = ink.shape
    left, top, right, bottom = width, height, 0, 0
    deepest = np.zeros(height)
    for y in range(height):
        for x in range(width):
            deepest[y] = max(deepest[y], ink[y, x])
            if core[y, x]:
                left, right = min(left, x), max(right, x + 1)
                top, bottom = min(top, y), y + 1
    out[0], out[1], out[2], out[3] = left, top, right, bottom
    # An edge lies as far beyond the last full row as the rows outside it hold ink.
    for slot, first, step in ((4, min(top + 1, bottom - 1), -1), (5, max(bottom - 2, top), 1)):
        full = max(deepest[first], deepest[min(max(first - step, 0), height - 1)], 1.0)
        edge = first - 0.5 * step
        for k in range(5):
            if 0 <= first + k * step < height:
                edge += step * min(1.0, deepest[first + k * step] / full)
        out[slot] = edge
