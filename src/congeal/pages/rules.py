"""The skew of a page, and its ruled lines."""

from itertools import pairwise

import cv2
import numpy as np

from congeal.arrays import Array

_MOST_SKEW = np.tan(np.radians(10))
_RULE_INK = 56  # Low, because a rule that hovers about the threshold would leave a row of dashes.


def skew_slope(mask: Array) -> float:
    """The slope dy/dx along which the ink gathers most sharply into rows."""
    points = cv2.findNonZero(cv2.subtract(mask[:-1], mask[1:])) if len(mask) > 1 else None
    if points is None:
        return 0.0
    x, y = points.reshape(-1, 2)[:: 1 + len(points) // 20_000].T.astype(np.float64)
    # Whole-pixel rows would favour a slope of exactly 0.
    y += np.random.default_rng(0).random(len(y)) + _MOST_SKEW * 2 * mask.shape[1]

    def sharpness(slope: float, row_height: float) -> float:
        rows = np.bincount(((y - slope * x) * (3 / row_height)).astype(np.intp))
        return float(np.square(np.convolve(rows, [1, 2, 3, 2, 1])).sum())

    best, reach, span = 0.0, _MOST_SKEW, np.ptp(x) + 1
    for count in (41, 11, 11):
        slopes = best + np.linspace(-reach, reach, count)
        reach = slopes[1] - slopes[0]
        best = max(slopes, key=lambda slope: sharpness(slope, max(1.5, reach * span / 2)))
    # A few glyphs line up a little better at some slope by chance.
    return float(best) if sharpness(best, 1.5) > (1 + 30 / span) * sharpness(0, 1.5) else 0.0


def erase_rules(ink: Array, slope: float, length: float) -> None:
    """Erase, in place, thin straight lines of at least `length`, but not strokes across them."""
    _erase_along_rows(ink, slope, round(length))
    turned = cv2.transpose(ink)
    if _erase_along_rows(turned, -slope, round(length)):
        ink[:] = cv2.transpose(turned)


def _erase_along_rows(ink: Array, slope: float, length: int) -> bool:
    height, width = ink.shape
    if width < length:
        return False
    # Columns slide by whole pixels, so that nothing is resampled.
    drop = np.rint(-slope * np.arange(width)).astype(int)
    drop -= drop.min()
    starts = [0, *(np.flatnonzero(np.diff(drop)) + 1), width]
    strips = [(np.s_[:, a:b], np.s_[drop[a] : drop[a] + height, a:b]) for a, b in pairwise(starts)]
    level = np.zeros((height + drop.max(), width), np.uint8)
    for source, target in strips:
        level[target] = ink[source]
    thick = cv2.dilate(cv2.threshold(level, _RULE_INK, 1, cv2.THRESH_BINARY)[1], np.ones((3, 1)))
    run = np.ones((1, length | 1), np.uint8)
    cores = cv2.erode(thick, run, borderValue=0)
    if not cv2.countNonZero(cores):
        return False
    outlines = cv2.findContours(cv2.dilate(cores, run), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    for outline in outlines:
        x, y, span, rise = cv2.boundingRect(outline)
        if span >= length and span > 12 * rise:
            pad = rise + 3
            top = max(0, y - pad)
            strip = level[top : y + rise + pad, max(0, x - 2) : x + span + 2]
            _erase_rule(strip, slice(y - top, y - top + rise), is_long=span > 3 * length)
    for source, target in strips:
        ink[source] = level[target]
    return True


def _erase_rule(strip: Array, band: slice, is_long: bool) -> None:
    """Erase the one rule that runs through the rows `band` of `strip`."""
    rows, columns = np.arange(len(strip))[:, None], np.arange(strip.shape[1])
    peak = strip[band].max(axis=0)
    depth = np.quantile(peak, 0.3)
    # The serifs of a blurred word also make a line, but an uneven one.
    if not is_long and np.quantile(peak[4:-4], 0.03) < 0.7 * np.median(peak):
        return
    centre = band.start + strip[band].argmax(axis=0)
    bare = strip < max(_RULE_INK, depth / 2)
    top = np.where(bare & (rows < centre), rows, -1).max(axis=0) + 1
    bottom = np.where(bare & (rows > centre), rows, len(strip)).min(axis=0)
    thickness = np.quantile(bottom - top, 0.35)
    if len(columns) < 25 * thickness:
        return
    alone = bottom - top <= thickness + max(1, 0.25 * thickness)
    alone &= peak < depth + 90  # A stroke that lies along a faint rule is no thicker, but darker.
    strip[(rows >= top - 1) & (rows <= bottom) & alone] = 0
