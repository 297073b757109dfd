"""Score a fitted pose by the ink that is missing, and the extra ink that no line explains."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.pages.search.symbol import Symbol
from congeal.pages.search.tracing import share_on_lines, trace_lines

_INK = 0.3
_SLACK = 0.25  # A difference of tone up to this is put down to blur, noise or resampling.
_IF_CROSSING, _IF_LEAVING = 0.004, 0.025  # What ink inside a symbol counts for, if it is on a line.
_MOST_INKED = 0.6  # In a patch fuller than this, paths to the rim are everywhere and mean nothing.
_MOST_HIDDEN = 0.65  # The share of a symbol that lines may cover.
_SECTORS, _ALL_ROUND = 24, 19  # Ink in this many sectors of the margin surrounds the symbol.
_MOST_ON_LINES = 0.8  # Beyond this share, lines that merely cross happen to outline the symbol.


class Verdict(NamedTuple):
    """The ink that is missing or extra, and that is hidden by lines, as shares of a symbol's."""

    mismatch: float
    hidden: float


class Comparer:
    """Compares one symbol with places on a page."""

    def __init__(self, symbol: Symbol) -> None:
        self.symbol = symbol
        ink, half = symbol.ink, len(symbol.ink) // 2
        self.solid = (ink > _INK).astype(np.uint8)
        self.crest = (ink >= 0.9 * cv2.dilate(ink, None)) & (ink > 0.5)
        self.part = cv2.connectedComponents(self.solid)[1][self.crest]
        outside = np.ones(ink.shape, np.uint8)
        cv2.fillConvexPoly(outside, (symbol.hull + half).astype(np.int32), 0)
        distance = cv2.distanceTransform(outside, cv2.DIST_L2, 5)
        self.inside = distance <= 1
        self.margin = ~self.inside & (distance <= 0.35 * symbol.radius + 2)
        self.region = self.inside | self.margin
        y, x = np.nonzero(self.margin)
        self.sector = ((np.arctan2(y - half, x - half) / np.pi + 1) * _SECTORS / 2).astype(int)
        self.sector %= _SECTORS
        # A hole in a filled shape matters as much as a stroke of that outline would.
        outline = cv2.morphologyEx(ink, cv2.MORPH_GRADIENT, None).sum() / 2.5
        self.amount = float(min(ink.sum(), outline * max(1.5, symbol.radius / 16)))
        # A page may be softer than the example, and blur fades thin strokes more than thick ones.
        softer = (cv2.GaussianBlur(ink, (0, 0), sigma) for sigma in (0.9, 1.4))
        blurred = [ink, *(each / each.max() for each in softer)]
        self.variants = [(each, _evened(each)) for each in blurred]
        self.near = _grown(self.solid, 2) > 0
        self.profiles = np.array([evened[self.near] for _, evened in self.variants])

    def compare(self, grey: Array, pose: Array, fit: Array, limit: float) -> Verdict | None:
        """Judge one fitted pose. None if its mismatch is over `limit`."""
        _, paper, sign, bolder = fit
        raw = (self._patch(grey, pose) - np.float32(paper)) * np.float32(sign)
        play = max(0.6, self.symbol.radius / 50)
        peaks = _grown(raw, play)[self.crest]
        if (depth := _middle(peaks)) <= 0:
            return None
        # Absolute differences, so that a blot or a crossing line does not pass for blur.
        gaps = np.abs(self.profiles - _evened(raw / depth)[self.near]).sum(axis=1)
        ink, evened = self.variants[gaps.argmin()]
        seen = _evened(raw / _middle(peaks / ink[self.crest]))
        missing = _excess(evened, _grown(seen, play + max(0, -bolder))).sum() / self.amount
        if missing > limit or np.mean(seen > _SLACK) > _MOST_INKED:
            return None

        extra = _excess(seen, _grown(evened, play + max(0, 1.2 * bolder))) * self.region
        unexplained, lines = self._explain_by_lines(extra, seen, limit)
        is_hidden = (lines > seen - _SLACK)[self.crest]
        mismatch = missing + unexplained / self.amount + self._share_unseen(is_hidden)
        # Within the slack, plain correlation still ranks look-alikes that compete.
        clear = self.near & (lines == 0)
        if mismatch <= limit and clear.any():
            mismatch += 0.02 * (1 - _correlation(raw[clear], ink[clear]))
        if mismatch > limit or share_on_lines(seen, self.symbol.edges) > _MOST_ON_LINES:
            return None
        hidden = float(is_hidden.mean())
        return Verdict(float(mismatch), hidden) if hidden <= _MOST_HIDDEN else None

    def _share_unseen(self, is_hidden: Array) -> float:
        """The share in separate parts that lines hide wholly, so that nothing shows them there."""
        size = np.bincount(self.part)
        return size[np.bincount(self.part, is_hidden) > 0.9 * size].sum() / len(self.part)

    def _patch(self, grey: Array, pose: Array) -> Array:
        """The page at a pose, in the symbol's own frame."""
        x, y, a, b = pose
        shape = self.symbol.ink.shape
        half = shape[0] // 2
        to_page = np.array([[a, -b, x - half * (a - b)], [b, a, y - half * (a + b)]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        patch = cv2.warpAffine(grey, to_page, shape, None, flags, cv2.BORDER_REPLICATE)
        return patch.astype(np.float32)

    def _explain_by_lines(self, extra: Array, seen: Array, limit: float) -> tuple[float, Array]:
        """How much of the `extra` ink still counts against the symbol, and the lines found."""
        crossing, leaving = np.zeros((2, *seen.shape), np.float32)
        budget = 2 * limit * self.amount + 9
        trace_lines(seen, extra, self.inside, self.symbol.radius, budget, crossing, leaving)
        crossing, lines = _grown(crossing, 0.6), _grown(np.maximum(crossing, leaving), 0.6)
        uncrossed = np.minimum(extra, _excess(seen, crossing))
        own = np.minimum(extra, _excess(seen, lines))
        doubt = (_IF_LEAVING * uncrossed + _IF_CROSSING * extra)[self.inside].sum()
        return self._own_extra(own, seen, lines > 0.5) + doubt, lines

    def _own_extra(self, extra: Array, seen: Array, passing: Array) -> float:
        """Ink in the margin belongs to a neighbour, unless it is attached or goes all round."""
        around = extra[self.margin]
        if around.sum() > 0 and np.count_nonzero(np.bincount(self.sector, around) > 1) < _ALL_ROUND:
            # A line attaches nothing, but it may cover the place where something is attached.
            reach = 0.2 * self.symbol.radius
            joint = _grown(self.solid, reach) & _grown((extra > 0).astype(np.uint8), reach)
            attached = ((seen > 0.5) & (~passing | joint)).astype(np.uint8) | self.solid
            owner = cv2.connectedComponents(attached)[1]
            around = around[np.isin(owner[self.margin], owner[self.crest])]
        return extra[self.inside].sum() + around.sum()


@cache
def _disc(radius: int) -> Array:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (x * x + y * y <= radius * radius).astype(np.uint8)


def _grown(ink: Array, reach: float) -> Array:
    """Dilation by a distance that need not be whole."""
    whole, part = int(reach), reach % 1
    less, more = cv2.dilate(ink, _disc(whole)), cv2.dilate(ink, _disc(whole + 1))
    return cv2.addWeighted(less, 1 - part, more, part, 0)


def _evened(ink: Array) -> Array:
    """Bring thin, faint strokes up to the depth of full ones."""
    return ink / np.maximum(cv2.dilate(ink, _disc(2)), 0.5)


def _excess(more: Array, less: Array) -> Array:
    """Where one image has clearly more ink than another, over more than a lone pixel."""
    excess = cv2.threshold((more - less - _SLACK) / (1 - 2 * _SLACK), 1, 1, cv2.THRESH_TRUNC)[1]
    excess = cv2.threshold(excess, 0, 0, cv2.THRESH_TOZERO)[1]
    return excess * (cv2.min(excess, cv2.blur(excess, (3, 3))) >= 0.2)


def _middle(values: Array) -> np.float32:
    """The median. On so few values, `np.median` costs a tenth of a whole search."""
    return np.sort(values)[len(values) // 2]


def _correlation(first: Array, second: Array) -> float:
    """Pearson's, or 1 if either is constant."""
    first, second = first - first.mean(), second - second.mean()
    lengths = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / lengths) if lengths > 0 else 1.0
