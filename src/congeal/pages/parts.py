"""Decide which marks of a line are parts of one glyph, and which are specks."""

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.ndimage import uniform_filter1d

from congeal.arrays import Array
from congeal.pages.lines import Line
from congeal.pages.marks import SLANTS, Marks

_DOT = 0.33  # No side of a dot is longer than this, in units of the line's size.
_NEIGHBOURS = 5
_Pair = tuple[np.intp, np.intp]


def least_dot_mass(marks: Marks, lines: list[Line]) -> float:
    """The ink, in squared units of text size, below which a dot is a speck.

    A printed dot is about as wide as the strokes of its type, and like the other dots on its page.
    """
    which = np.concatenate([np.empty(0, int), *(line.marks for line in lines)])
    unit = np.repeat([line.unit for line in lines], [len(line.marks) for line in lines])
    mass, is_tall = marks.mass[which] / unit**2, marks.height[which] > 0.5 * unit
    if not is_tall.any():
        return 0.0
    least = 0.45 * np.median((2 * mass * unit / marks.outline[which].clip(1))[is_tall]) ** 2
    dots = mass[(marks.boxes[which, 2:].max(axis=1) < 0.8 * _DOT * unit) & (mass > least)]
    return float(max(least, 0.33 * np.median(dots)) if len(dots) >= 10 else least)


def group_parts(marks: Marks, line: Line, least_mass: float) -> tuple[list[Array], Array]:
    """The marks of each glyph of a line, from left to right, and the slant of each glyph."""
    unit = line.unit
    which = line.marks[np.argsort(marks.middle[line.marks], kind="stable")]
    is_dot = marks.boxes[which, 2:].max(axis=1) < _DOT * unit
    # Blur takes most from the dot of an i, which is known by its place.
    least = least_mass * unit**2 * np.where(_tops_a_stem(marks, which, unit), 0.4, 1)
    is_speck = marks.mass[which] < least
    which, is_dot = which[~is_speck], is_dot[~is_speck]
    if len(which) == 0:
        return [], np.empty(0)
    base = line.baseline_at(marks.middle[which])
    slant = _slants(marks.spans[which])
    left, right = (marks.spans[which, slant] - (SLANTS[slant] * base)[:, None]).T / unit
    top, bottom = (base - marks.top[which]) / unit, (base - marks.bottom[which]) / unit

    glyphs = DisjointSet(range(len(which)))
    edges = np.array([left, right, top, bottom])
    pairs = _overlapping(marks, which, edges)
    for part, whole in pairs + _side_by_side(is_dot, edges, pairs) + _broken(marks, which, edges):
        glyphs.merge(part, whole)
    groups = [np.array(sorted(subset)) for subset in glyphs.subsets()]
    groups.sort(key=lambda group: left[group].min() + right[group].max())
    groups = _without_strays(groups, is_dot, left, right, top, bottom)
    return [which[group] for group in groups], SLANTS[slant[[group[0] for group in groups]]]


def _tops_a_stem(marks: Marks, which: Array, unit: float) -> Array:
    """Whether each mark, in order from the left, floats just above a narrow neighbour."""
    result = np.zeros(len(which), bool)
    for other in (np.roll(which, 1), np.roll(which, -1)):
        is_stem = (marks.height[other] > 0.5 * unit) & (marks.boxes[other, 2] < 0.5 * unit)
        is_over = np.abs(marks.middle[other] - marks.middle[which]) < 0.15 * unit
        result |= (
            is_stem
            & is_over
            & (np.abs(marks.top[other] - marks.bottom[which] - 0.15 * unit) < 0.15 * unit)
        )
    return result


def _slants(spans: Array) -> Array:
    """For each mark, the slant at which it and its neighbours are narrowest."""
    widths = uniform_filter1d(spans[..., 1] - spans[..., 0], 15, axis=0)
    return np.where(widths.min(axis=1) < 0.95 * widths[:, 0], widths.argmin(axis=1), 0)


def _overlapping(marks: Marks, which: Array, edges: Array) -> list[_Pair]:
    """Each mark with the one that it lies over or in. `edges` is left, right, top and bottom."""
    left, right, top, bottom = edges
    width, height = right - left, top - bottom
    count = len(which)
    steps = np.r_[-_NEIGHBOURS:0, 1 : _NEIGHBOURS + 1]
    a = np.arange(count)[:, None]
    b = np.clip(a + steps, 0, count - 1)
    across = np.minimum(right[a], right[b]) - np.maximum(left[a], left[b])
    share = across / np.minimum(width[a], width[b])
    upright = np.minimum(top[a], top[b]) - np.maximum(bottom[a], bottom[b])
    mass = marks.mass[which]
    is_lighter = (mass[a] < mass[b]) | ((mass[a] == mass[b]) & (a < b))

    stacked = (upright < 0.3 * np.minimum(height[a], height[b])) & (share > 0.3)
    # A dot floats just clear of its letter, but the two dots of a colon are far apart.
    stacked &= upright > np.where(height[b] < 0.45, -0.65, -0.35)
    # A full stop or a comma may be kerned in under the arm of a T, so it must be enclosed.
    is_stop = (height[a] < 0.5) & (width[a] < 0.35) & (bottom[a] < 0.1)
    nested = (upright > 0) & (share > np.where(bottom[a] > 0.25, 0.45, 0.6))
    for i, k in np.argwhere(nested & ~stacked & is_lighter & is_stop):
        nested[i, k] = _encloses(marks, which[b[i, k]], which[i])
    score = np.where((stacked | nested) & is_lighter, share + stacked, 0)
    score -= 0.1 * np.abs(left[a] + right[a] - left[b] - right[b]) * (score > 0)
    return [(i, b[i, score[i].argmax()]) for i in np.flatnonzero(score.max(axis=1) > 0)]


def _side_by_side(is_dot: Array, edges: Array, joined: list[_Pair]) -> list[_Pair]:
    """Neighbours that make one glyph: quotes, diaereses and per cent signs."""
    left, right, top, bottom = edges
    width, height, gap = right - left, top - bottom, left[1:] - right[:-1]
    alone = np.ones(len(left), bool)
    alone[np.array(joined, int).ravel()] = False
    is_tick = alone & (height < 0.55) & (height > 1.2 * width) & ((bottom > 0.3) | (top < 0.35))
    is_accent = is_dot & (bottom > 0.6)

    level = (np.abs(np.diff(top)) < 0.1) & (np.abs(np.diff(bottom)) < 0.1)
    quotes = level & is_tick[1:] & is_tick[:-1] & (gap < 0.24)
    diaereses = level & is_accent[1:] & is_accent[:-1] & (alone[1:] | alone[:-1]) & (gap < 0.2)
    pairs = [(i, i + 1) for i in np.flatnonzero(quotes | diaereses)]

    twins = (np.abs(height[2:] - height[:-2]) < 0.08) & (np.abs(width[2:] - width[:-2]) < 0.08)
    # The rings of a per cent sign are twins, one raised and one not, that overlap its stroke.
    flank = (gap[:-1] < 0.05) & (gap[1:] < 0.05) & (bottom[:-2] - bottom[2:] > 0.25)
    rings = flank & (height[2:] > 0.35) & (height[1:-1] > height[2:])
    # A diaeresis may straddle a narrow letter without lying over it.
    astride = is_accent[:-2] & is_accent[2:] & (top[1:-1] < bottom[2:])
    astride &= left[2:] - right[:-2] < 0.25
    triples = np.flatnonzero(twins & (rings | astride))
    return pairs + [(i + 1, i + side) for i in triples for side in (0, 2)]


def _broken(marks: Marks, which: Array, edges: Array) -> list[_Pair]:
    """Neighbours that almost touch, on a line whose glyphs stand well apart."""
    left, right, top, bottom = edges
    gap = left[1:] - np.maximum.accumulate(right)[:-1]
    clear = gap[gap > 0.1]
    if len(clear) <= max(3, 0.45 * len(left)) or np.quantile(clear, 0.2) <= 0.28:
        return []
    widest = np.interp(gap, [0, 0.1, 0.2, 0.21], [1.65, 1.3, 1.15, 0])
    # Type is known by its steady baseline. There the hook of an f reaches across a space.
    feet = bottom[top - bottom > 0.5]
    is_type = np.sum((np.abs(feet) < 0.06) | (feet < -0.15)) > 0.8 * len(feet)
    return [
        (i, i + 1)
        for i in np.flatnonzero(right[1:] - left[:-1] < widest)
        if not is_type or gap[i] < 0.06 or marks.are_linked(which[i], which[i + 1])
    ]


def _encloses(marks: Marks, whole: int, part: int) -> bool:
    x, y = marks.pixels(part).mean(axis=0)
    return cv2.pointPolygonTest(cv2.convexHull(marks.pixels(whole)), (x, y), False) >= 0


def _without_strays(
    groups: list[Array], is_dot: Array, left: Array, right: Array, top: Array, bottom: Array
) -> list[Array]:
    """Drop lone dots that lie above or below the line, or far out from its text."""
    solid = [group for group in groups if not is_dot[group].all()]
    if not solid:
        return groups
    kept = [
        group
        for group in groups
        if not is_dot[group].all() or (top[group].max() > 0.03 and bottom[group].min() < 0.9)
    ]
    starts = np.array([left[group].min() for group in kept])
    ends = np.array([right[group].max() for group in kept])
    phrases = np.split(np.arange(len(kept)), np.flatnonzero(starts[1:] - ends[:-1] > 1.6) + 1)
    # Where the glyphs are set that far apart anyway, distance says nothing.
    if len(phrases) > 0.6 * len(kept):
        return kept
    return [
        kept[k]
        for phrase in phrases
        if len(phrase) > 2 or not all(is_dot[kept[k]].all() for k in phrase)
        for k in phrase
    ]
