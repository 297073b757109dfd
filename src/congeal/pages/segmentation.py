"""From a page to its glyphs."""

from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.jit import kernel
from congeal.pages.displays import draw_bridges, find_bridges
from congeal.pages.forms import erase_walls, find_walls
from congeal.pages.glyphs import Cutout, Glyphs, as_glyphs, fading_outwards, soft_edge
from congeal.pages.lines import Line, find_lines
from congeal.pages.marks import Marks, find_marks, ink_mask, usual_height, weighted_median
from congeal.pages.paper import (
    erase_along_rim,
    even_ink,
    grey_bytes,
    is_blank,
    noise_level,
    rough_ink,
)
from congeal.pages.parts import group_parts, least_dot_mass
from congeal.pages.rules import erase_rules, skew_slope
from congeal.pages.sources import as_page

MAX_MARKS = 500_000
_SMALL_TEXT = 12  # Below this height in pixels, the gaps between glyphs are under a pixel wide.
_MOST_ENLARGED_PIXELS = 60_000_000


def segment(page: Any, index: int | None = None) -> Glyphs:
    """Cut a page into glyphs, in reading order.

    The ink may be dark or light, on shaded, stained, specked or ruled paper, skewed by up to
    10 degrees. A glyph may have several parts. Glyphs that touch stay together: telling them
    apart takes examples, which `congeal.pages.read` has.

    Parameters
    ----------
    page : an (h, w) or (h, w, channels) array, a Pillow image, or the path of a picture or a PDF.
    index : which page, from 0, of a file that holds several.

    Returns
    -------
    Glyphs, with `boxes`, `images`, `line` and `placement`. A blank page gives none.
    """
    return as_glyphs(*cut_page(as_page(page, index)))


def cut_page(page: Array) -> tuple[list[Cutout], int]:
    """The glyphs of a checked image, and how many times it was enlarged to cut them."""
    grey = grey_bytes(page)
    if (rough := _rough_mask(grey)) is None:
        return [], 1
    mask, is_light = rough
    slope, walls = skew_slope(mask), find_walls(mask)
    erase_rules(mask, slope, max(100, min(grey.shape) / 6))
    if walls:
        erase_walls(mask, *walls)
    bridges = find_bridges(mask)
    draw_bridges(mask, bridges)
    if (size := usual_height(mask)) == 0:
        return [], 1
    zoom = int(np.ceil(1.3 * _SMALL_TEXT / size)) if size < _SMALL_TEXT else 1
    zoom = max(1, min(zoom, int(np.sqrt(_MOST_ENLARGED_PIXELS / grey.size))))
    ink, rim = even_ink(grey, is_light, size)
    erase_rules(ink, slope, 4.5 * size)
    if walls:
        erase_walls(ink, *walls)
    erase_along_rim(ink, rim)  # After the rules, which would join the text to the rim.
    if zoom > 1:
        ink = cv2.resize(ink, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        size *= zoom
    mask = ink_mask(ink, size, zoom > 1)
    draw_bridges(mask, bridges, zoom)
    marks, lines = _lay_out(mask, ink, slope, size)
    if _part_lines(mask, marks, lines, slope):
        marks, lines = _lay_out(mask, ink, slope, size)

    least_mass = least_dot_mass(marks, lines)
    glyph_of = np.zeros(len(marks.mass) + 1, np.int32)
    cutouts: list[Cutout] = []
    for line in lines:
        number = cutouts[-1].line + 1 if cutouts else 0
        for parts, slant in zip(*group_parts(marks, line, least_mass), strict=True):
            glyph_of[parts + 1] = len(cutouts) + 1
            x, y, own, core = _lift(marks, parts, glyph_of, soft_edge(line.unit))
            baseline = np.nan
            if line.is_measured:
                baseline = line.baseline_at(marks.middle[parts[0]]) + slope * (x + own.shape[1] / 2)
            cutouts.append(
                Cutout(own, core, x, y, number, float(baseline), line.unit, slant - slope, slope)
            )
    return cutouts, zoom


def _rough_mask(grey: Array) -> tuple[Array, bool] | None:
    """The ink, found without knowing the text's size, and whether it is light. None if blank."""
    noise = noise_level(grey)
    if is_blank(grey, noise):
        return None
    ink, is_light = rough_ink(grey)
    if noise > 2:
        ink = cv2.blur(ink, (3, 3))
    faintest = min(32, 12 + 12 * noise)  # The fibres of real paper stay below this.
    level = max(cv2.threshold(ink, 0, 1, cv2.THRESH_OTSU)[0], 2.5 * noise, faintest / 2)
    mask = cv2.threshold(ink, level, 255, cv2.THRESH_BINARY)[1]
    if np.count_nonzero(ink > faintest) <= 0.1 * cv2.countNonZero(mask):
        return None
    return mask, is_light


def _lay_out(mask: Array, ink: Array, slope: float, size: float) -> tuple[Marks, list[Line]]:
    marks = find_marks(mask, ink, slope)
    is_picture = (marks.height > 8 * size) | (marks.right - marks.left > 40 * size)
    is_print = ~is_picture & (marks.peak > 0.45)
    if is_print.any():  # Stains and show-through have softer edges than print.
        is_print &= marks.crispness > 0.6 * weighted_median(
            marks.crispness[is_print], marks.outline[is_print]
        )
    usable = np.flatnonzero(is_print)
    if len(usable) > MAX_MARKS:
        raise InputError(f"the page has {len(usable):,} marks; the limit is {MAX_MARKS:,}")
    return marks, find_lines(marks, usable, size)


def _part_lines(mask: Array, marks: Marks, lines: list[Line], slope: float) -> bool:
    """Cut, in `mask`, the marks in which a descender touches the line below. Were there any?"""
    was_cut = False
    for upper, lower in pairwise(lines):
        which = np.concatenate([upper.marks, lower.marks])
        high, low = upper.baseline_at(marks.middle[which]), lower.baseline_at(marks.middle[which])
        spans_both = (marks.top[which] < high - 0.4 * upper.unit) & (low > high + lower.unit)
        spans_both &= marks.bottom[which] > low - 0.3 * lower.unit
        spans_both &= marks.mass[which] < 3 * upper.unit * lower.unit  # A drop capital is heavier.
        for mark, start, stop in zip(
            which[spans_both], high[spans_both], low[spans_both], strict=True
        ):
            x, y = marks.pixels(mark).T
            rows = np.arange(start + 1, stop - 0.6 * lower.unit) + slope * x.mean()
            rows = rows.astype(int).clip(y.min(), y.max())
            if len(rows):
                crossed = np.bincount(y - y.min(), marks.ink[y, x])[rows - y.min()] / 255
                astray = np.abs(np.arange(len(rows)) - (stop - start - 1.03 * lower.unit))
                row = rows[(crossed + 0.5 * astray).argmin()]
                mask[row, x[y == row]] = 0
                was_cut = True
    return was_cut


def _lift(marks: Marks, parts: Array, glyph_of: Array, reach: int) -> tuple[int, int, Array, Array]:
    """The corner, the ink and the core of one glyph, with the soft edge within `reach` of it."""
    boxes = marks.boxes[parts].tolist()
    x = max(0, min(box[0] for box in boxes) - reach)
    y = max(0, min(box[1] for box in boxes) - reach)
    area = np.s_[
        y : max(box[1] + box[3] for box in boxes) + reach,
        x : max(box[0] + box[2] for box in boxes) + reach,
    ]
    own, owner = marks.ink[area].copy(), marks.owner[area].copy()
    core = np.empty(own.shape, bool)
    _keep_nearest(own, owner, glyph_of, glyph_of[parts[0] + 1], reach, core)
    return x, y, fading_outwards(own, core, reach), core


@kernel
def _keep_nearest(
    ink: Array, owner: Array, glyph_of: Array, glyph: int, reach: int, core: Array
) -> None:
    """Clear the pixels that are out of reach of a glyph, or nearer to another mark."""
    height, width = ink.shape
    for y in range(height):
        for x in range(width):
            core[y, x] = glyph_of[owner[y, x]] == glyph
    for y in range(height):
        for x in range(width):
            if core[y, x] or ink[y, x] == 0:
                continue
            mine = other = reach * reach + 2
            for v in range(max(0, y - reach), min(height, y + reach + 1)):
                for u in range(max(0, x - reach), min(width, x + reach + 1)):
                    distance = (v - y) ** 2 + (u - x) ** 2
                    if core[v, u]:
                        mine = min(mine, distance)
                    elif owner[v, u]:
                        other = min(other, distance)
            if mine >= other:
                ink[y, x] = 0
