"""Slice a run of glyphs along the paths that cross the least ink."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import minimum_filter1d

from congeal.arrays import Array
from congeal.jit import kernel
from congeal.pages.glyphs import Cutout, fading_outwards, soft_edge

_NARROWEST = 0.11  # The least distance between seams, in units of the text's size.
_MOST_INK = 0.4  # The most that a seam may cross, in the same units.
_THIN = 0.2  # The most that it may cross where there is no dip in the ink.
_SWERVE = 0.12  # The price of a sideways step, in pixels of full ink.


@dataclass(frozen=True)
class Sliced:
    """Neighbouring cutouts on one canvas, cut into slices that are numbered from the left.

    Attributes
    ----------
    whole : the canvas.
    slice_of : (h, w) int16. The slice that each pixel belongs to.
    boxes : (k, 4) int. The left, top, right and bottom of each slice's core on the canvas.
    mass : (k,) int. The pixels in each slice's core.
    firsts : the first slice of each cutout, and then k.
    """

    whole: Cutout
    slice_of: Array
    boxes: Array
    mass: Array
    firsts: list[int]

    def piece(self, start: int, stop: int) -> Cutout:
        """Slices `start` to `stop`, as one glyph."""
        boxes, reach = self.boxes[start:stop].tolist(), soft_edge(self.whole.unit)
        x = max(0, min(box[0] for box in boxes) - reach)
        y = max(0, min(box[1] for box in boxes) - reach)
        area = np.s_[y : max(b[3] for b in boxes) + reach, x : max(b[2] for b in boxes) + reach]
        slices = self.slice_of[area]
        inside = (slices >= start) & (slices < stop)
        whole = self.whole
        core = whole.core[area] & inside
        ink = fading_outwards(whole.ink[area] * inside, core, reach)
        return replace(whole, ink=ink, core=core, x=whole.x + x, y=whole.y + y)


def slice_run(run: Sequence[Cutout], to_cut: Sequence[bool], finely: bool) -> Sliced:
    """Lay cutouts on one canvas, and slice those that are `to_cut`.

    Seams follow the gaps in the ink or, to slice `finely`, run nearly straight and close together.
    """
    x, y = min(c.x for c in run), min(c.y for c in run)
    shape = max(c.y + c.ink.shape[0] for c in run) - y, max(c.x + c.ink.shape[1] for c in run) - x
    ink, core = np.zeros(shape, np.uint8), np.zeros(shape, bool)
    slice_of, firsts = np.full(shape, -1, np.int16), [0]
    for cutout, is_cut in zip(run, to_cut, strict=True):
        height, width = cutout.ink.shape
        area = np.s_[cutout.y - y : cutout.y - y + height, cutout.x - x : cutout.x - x + width]
        slices = _slices(cutout, finely) if is_cut else np.zeros((height, width), np.int16)
        np.copyto(slice_of[area], slices + firsts[-1], where=(cutout.ink > ink[area]) | cutout.core)
        np.maximum(ink[area], cutout.ink, out=ink[area])
        core[area] |= cutout.core
        firsts.append(firsts[-1] + int(slices.max()) + 1)
    boxes = np.tile(np.array([shape[1], shape[0], 0, 0, 0]), (firsts[-1], 1))
    _bound(slice_of, core, boxes)
    whole = replace(run[len(run) // 2], ink=ink, core=core, x=x, y=y)
    return Sliced(whole, slice_of, boxes[:, :4], boxes[:, 4], firsts)


def _slices(cutout: Cutout, finely: bool) -> Array:
    """Each pixel's slice: the number of seams to its left."""
    height, width = cutout.ink.shape
    lean = np.rint(cutout.slant * (height // 2 - np.arange(height))).astype(np.int64)
    paths, costs = np.empty((width, height), np.int64), np.empty(width)
    _cheapest_paths(cutout.ink, lean, _SWERVE * (5 if finely else 1), paths, costs)
    behind = np.pad(cutout.core.cumsum(axis=1), ((0, 0), (1, 0)))
    mass = behind[np.arange(height), paths].sum(axis=1)
    total, least = behind[:, -1].sum(), 0.012 * cutout.unit**2
    step = max(2, round(_NARROWEST * cutout.unit * (0.7 if finely else 1)))
    # The flank of a stroke is cheaper than its middle, but only a dip in cost parts two strokes.
    is_dip = costs <= minimum_filter1d(costs, 3) + 0.02
    # Serifs that run together leave no dip, so fine slicing fills in wherever the ink is thin.
    is_thin = finely & (costs < _THIN * cutout.unit)
    parts_ink = (mass > least) & (mass < total - least)
    usable = np.flatnonzero(parts_ink & (is_thin | is_dip & (costs < _MOST_INK * cutout.unit)))
    seams: list[int] = []
    for x in usable[np.lexsort((costs[usable], ~is_dip[usable]))].tolist():
        if all(
            abs(x - other) >= step and abs(mass[x] - mass[other]) > least / 2 for other in seams
        ):
            seams.append(x)
    return (paths[seams][:, :, None] <= np.arange(width)).sum(axis=0, dtype=np.int16)


@kernel
def _cheapest_paths(ink: Array, lean: Array, price: float, paths: Array, costs: Array) -> None:
    """For each column, the cheapest path from top to bottom that passes it halfway down.

    A path runs between pixels: `paths[x, y]` is the first column to its right.
    """
    height, width = ink.shape
    middle = height // 2
    total, came = np.zeros((2, width)), np.zeros((height, width), np.int64)
    costs[:] = 0
    for first, last, step in ((0, middle, 1), (height - 1, middle + 1, -1)):
        total[:] = 0
        for y in range(first, last + step, step):
            shift = lean[y - step] - lean[y] if y != first else 0
            for x in range(width):
                best, came[y, x] = np.inf, x
                for swerve in (0, -1, 1):
                    source = min(max(x + shift + swerve, 0), width - 1)
                    cost = total[(y + 1) & 1, source] + price * abs(swerve)
                    if cost < best:
                        best, came[y, x] = cost, source
                depth = (np.float64(ink[y, x]) + ink[y, max(x - 1, 0)]) / 510
                total[y & 1, x] = best + depth * depth
        for x in range(width):
            costs[x] += total[last & 1, x]
            column = x
            for y in range(last, first - step, -step):
                paths[x, y] = column
                column = came[y, column]


@kernel
def _bound(slice_of: Array, core: Array, boxes: Array) -> None:
    for y in range(core.shape[0]):
        for x in range(core.shape[1]):
            if core[y, x]:
                box = boxes[slice_of[y, x]]
                box[0], box[1] = min(box[0], x), min(box[1], y)
                box[2], box[3] = max(box[2], x + 1), max(box[3], y + 1)
                box[4] += 1
