"""Gather marks into lines, in reading order, and fit each line's baseline and size."""

from dataclasses import dataclass, replace

import numpy as np

from congeal.arrays import Array
from congeal.jit import kernel
from congeal.pages.marks import Marks, weighted_median

_FEWEST_FOR_BASELINE = 3


@dataclass(frozen=True)
class Line:
    """A line of text, in coordinates with the skew taken out.

    Attributes
    ----------
    marks : (m,) int.
    knots, baseline : (k,) float. Points x and y along the baseline.
    unit : the height of the tall glyphs (capitals, digits, ascenders) of this size of type.
    """

    marks: Array
    knots: Array
    baseline: Array
    unit: float

    def baseline_at(self, x: Array | float) -> Array:
        return np.asarray(np.interp(x, self.knots, self.baseline))

    @property
    def is_measured(self) -> bool:
        """Whether there are enough marks to tell where the baseline is."""
        return len(self.marks) >= _FEWEST_FOR_BASELINE


def find_lines(marks: Marks, usable: Array, size: float) -> list[Line]:
    """The lines that the `usable` marks make. Small marks far from any line are left out."""
    lines = []
    for block in _blocks(marks, usable, size):
        found: list[Line] = []
        # Tall marks lay out the lines. What fits none of them may be a line of smaller type.
        for least, fewest in ((0.7, 1), (0.35, 3), (0.0, 3)):
            tracks = _tracks(marks, block[marks.height[block] >= least * size])
            for members in sorted(tracks, key=len, reverse=True):
                if least < 0.7:
                    members = _longest_row(marks, members, size)
                if len(members) >= fewest and not _lies_along(marks, members, found):
                    found.append(_fit_line(marks, members))
            found = _share_units(marks, found)
            found, block = _attach(marks, block, found)
        lines += sorted(found, key=lambda line: line.baseline.mean())
    return _share_units(marks, lines)


def _blocks(marks: Marks, which: Array, size: float, depth: int = 0) -> list[Array]:
    """Cut the page into columns of running text. Tables and grids are read along their rows."""
    tall = which[marks.height[which] >= 0.6 * size]
    if len(tall) < 100 or depth > 12:
        return [which]
    starts, ends = _gaps(marks.left[tall], marks.right[tall])
    gutters = ((starts + ends) / 2)[ends - starts > 1.3 * size]
    column = np.searchsorted(gutters, marks.middle[tall])
    is_text = [_is_running_text(marks, tall[column == k], size) for k in range(len(gutters) + 1)]
    if sum(is_text) >= 2:
        first, second = np.flatnonzero(is_text)[:2]
        before = marks.middle[which] < gutters[(first + second - 1) // 2]
        return [
            b for side in (before, ~before) for b in _blocks(marks, which[side], size, depth + 1)
        ]
    # A heading or a footer across the columns hides their gutter until it is cut off.
    starts, ends = _gaps(marks.top[tall], marks.bottom[tall])
    if len(starts) == 0 or (ends - starts).max() < size:
        return [which]
    widest = (ends - starts).argmax()
    before = marks.top[which] + marks.bottom[which] < starts[widest] + ends[widest]
    parts = [b for side in (before, ~before) for b in _blocks(marks, which[side], size, depth + 1)]
    return parts if len(parts) > 2 else [which]


def _gaps(starts: Array, ends: Array) -> tuple[Array, Array]:
    """The stretches that no interval covers."""
    order = np.argsort(starts)
    reached, following = np.maximum.accumulate(ends[order])[:-1], starts[order][1:]
    return reached[following > reached], following[following > reached]


def _is_running_text(marks: Marks, which: Array, size: float) -> bool:
    if len(which) < 50 or (width := np.ptp(marks.middle[which])) < 14 * size:
        return False
    lengths = [np.ptp(marks.middle[members]) for members in _tracks(marks, which)]
    return sum(length > 0.75 * width for length in lengths) >= max(4, len(lengths) / 2)


def _tracks(marks: Marks, which: Array) -> list[Array]:
    """Follow rows of marks from left to right, so that a line may bend."""
    which = which[np.argsort(marks.middle[which], kind="stable")]
    track = np.empty(len(which), np.int64)
    _follow(marks.top[which], marks.bottom[which], track, np.empty((len(which), 3)))
    return split_by(which, track)


def split_by(items: Array, keys: Array) -> list[Array]:
    """The items that share each key, in order of key."""
    order = np.argsort(keys, kind="stable")
    return np.split(items[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


@kernel
def _follow(top: Array, bottom: Array, track: Array, bands: Array) -> None:
    """`bands` holds each track's running top and bottom, and its count."""
    count = 0
    for i in range(len(top)):
        best, best_score = count, 0.0
        for k in range(count):
            shared = min(bottom[i], bands[k, 1]) - max(top[i], bands[k, 0])
            if shared > 0.5 * min(bottom[i] - top[i], bands[k, 1] - bands[k, 0]):
                score = shared / (max(bottom[i], bands[k, 1]) - min(top[i], bands[k, 0]))
                score *= min(bands[k, 2], 6.0) + 2
                if score > best_score and bands[k, 1] - bands[k, 0] < 3 * (bottom[i] - top[i]):
                    best, best_score = k, score
        if best == count:
            bands[best, 0], bands[best, 1], bands[best, 2] = top[i], bottom[i], 0.0
            count += 1
        track[i] = best
        if bottom[i] - top[i] > 1.9 * (bands[best, 1] - bands[best, 0]):
            continue  # It touches the next line, and would drag the track across to that.
        bands[best, 2] += 1
        rate = max(0.15, 1 / bands[best, 2])
        bands[best, 0] += rate * (top[i] - bands[best, 0])
        bands[best, 1] += rate * (bottom[i] - bands[best, 1])


def _longest_row(marks: Marks, members: Array, size: float) -> Array:
    """The longest run of close, deep, level marks. Specks that share a height are far apart."""
    members = members[marks.peak[members] > 0.7]
    if len(members) == 0:
        return members
    gaps = marks.left[members[1:]] - marks.right[members[:-1]]
    row = max(np.split(members, np.flatnonzero(gaps > size) + 1), key=len)
    is_dust = np.median(marks.mass[row]) < 0.02 * size**2 or (
        np.median(marks.height[row]) < 0.35 * size and np.ptp(marks.bottom[row]) > 0.1 * size + 1
    )
    return row[:0] if is_dust else row


def _lies_along(marks: Marks, members: Array, lines: list[Line]) -> bool:
    """Whether a track is only some odd marks, such as quotes or brackets, of a longer line."""
    x = np.median(marks.middle[members])
    y = np.median(marks.top[members] + marks.bottom[members]) / 2
    return any(-0.25 < (line.baseline_at(x) - y) / line.unit < 1.1 for line in lines)


def _fit_line(marks: Marks, members: Array) -> Line:
    """Fit a gentle curve through the feet of the marks, ignoring those that hang below it."""
    x, feet = marks.middle[members], marks.bottom[members]
    height = float(np.median(marks.height[members]))
    tolerance = 0.08 * height + 0.7
    knots = np.linspace(x.min(), x.max() + 1, 9)
    degree = 0 if len(x) < 8 else 1 if len(x) < 24 else 3
    terms, at_knots = (
        np.polynomial.legendre.legvander((v - knots[4]) / (knots[8] - knots[4]), degree)
        for v in (x, knots)
    )
    levels = np.quantile(feet, np.linspace(0, 1, 21), method="nearest")[:, None]
    # Descenders are common and raised feet are rare, so a level with feet above it loses support.
    support = (np.abs(feet - levels) < tolerance).sum(1) - 0.6 * (
        feet < levels - 2 * tolerance
    ).sum(1)
    start = levels[support.argmax(), 0]
    weights = np.zeros(degree + 1)
    stiffness = np.diag([1e-6, 0.5, 2.0, 3.0][: degree + 1])
    for width in (2, 1.5, 1, 1):
        trust = np.exp(-(((feet - start - terms @ weights) / (width * tolerance)) ** 2))
        weights = np.linalg.solve(
            (terms.T * trust) @ terms + stiffness, terms.T @ (trust * (feet - start))
        )
    line = Line(members, knots, start + at_knots @ weights, height)
    return replace(line, unit=_tall_height(_rises(marks, line)))


def _rises(marks: Marks, line: Line) -> Array:
    """How far the marks that reach down to the baseline rise above it."""
    base = line.baseline_at(marks.middle[line.marks])
    rises, heights = base - marks.top[line.marks], marks.height[line.marks]
    standing = (heights > 0.8 * rises) & (rises > 0.4 * np.quantile(rises, 0.75))
    return rises[standing] if standing.any() else heights


def _tall_height(rises: Array) -> float:
    high = np.quantile(rises, 0.9, method="nearest")
    # In "a summer morning on Cape Cod" there are too few tall glyphs to reach that quantile.
    taller = rises[(rises > 1.28 * high) & (rises < 1.65 * high)]
    if len(taller) > 0.02 * len(rises):
        high = np.quantile(taller, 0.5, method="nearest")
    return max(1.0, float(np.mean(rises[(rises > 0.88 * high) & (rises < 1.1 * high)])))


def _share_units(marks: Marks, lines: list[Line]) -> list[Line]:
    """Give lines of one size of type one unit, even those that happen to have no tall glyph."""
    rises = [_rises(marks, line) for line in lines]
    own = np.array([_tall_height(each) for each in rises])
    middling = np.array([np.quantile(each, 0.4) for each in rises])
    # A line that shows both heights says which is which, so such lines set the units first.
    counts = np.array([len(each) for each in rises]) * np.where(middling < 0.82 * own, 1, 0.01)
    units = np.zeros(len(lines))
    while not units.all():
        waiting = units == 0
        usual = weighted_median(own[waiting], counts[waiting])
        alike = waiting & (np.abs(own / usual - 1) < 0.12)
        pooled = np.concatenate([rises[k] for k in np.flatnonzero(alike)])
        short = pooled[pooled < 0.82 * usual]
        if len(short) > 0.1 * len(pooled):
            alike |= waiting & (own < usual) & (np.abs(middling / np.median(short) - 1) < 0.09)
        units[alike] = _tall_height(pooled)
    return [replace(line, unit=unit) for line, unit in zip(lines, units.tolist(), strict=True)]


def _attach(marks: Marks, which: Array, lines: list[Line]) -> tuple[list[Line], Array]:
    """Give each of the marks `which` to the nearest line in reach, and return those left over."""
    x, y = marks.middle[which], (marks.top[which] + marks.bottom[which]) / 2
    nearest, distance = np.full(len(which), -1), np.full(len(which), np.inf)
    for index, line in enumerate(lines):
        rise = (line.baseline_at(x) - y) / line.unit
        away = np.abs(rise - 0.5)
        closer = (rise > -0.4) & (rise < 1.45) & (away < distance)
        nearest[closer], distance[closer] = index, away[closer]
    held = np.concatenate([which[:0], *(line.marks for line in lines)])
    is_held = np.isin(which, held)
    grown = [
        replace(line, marks=np.concatenate([line.marks, which[(nearest == index) & ~is_held]]))
        for index, line in enumerate(lines)
    ]
    return grown, which[(nearest < 0) & ~is_held]
