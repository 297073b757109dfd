"""How well the examples explain a piece of ink, in shape and in size."""

from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.pages.glyphs import Cutout, as_glyphs

if TYPE_CHECKING:
    from congeal.recognition import Recognizer

_COST_FLOOR = 0.01  # Prices are ratios of costs, which are nearly 0 on a screenshot.
_LIKE_SHAPES = 0.88  # The correlation from which two classes may differ only in size.
_SIZE_FLOOR = 0.12  # Added to sizes, in units of the text's, since blur swells small marks most.


class _Measures(NamedTuple):
    """Each piece's class, shape cost, deviations in x and y, and height on the line."""

    kind: Array
    cost: Array
    spread: Array
    middle: Array


class Misfit:
    """Prices pieces of one page, with 1 for a usual glyph of it.

    A fragment of a glyph may have the shape of another (a stem is an l, a serif a full stop), but
    seldom its size. Size counts as far as it is steady between this page and the examples.

    Attributes
    ----------
    of_page : (n,). The prices of the cutouts that it was made from.
    fee : what a new piece must gain before it replaces the first cut. Where usual glyphs match
        loosely, as in handwriting, so does any stroke of them, and the fee is higher.
    """

    def __init__(self, model: "Recognizer", page: list[Cutout]) -> None:
        self._model = model
        examples, count = model.examples_, len(model.classes_)
        members = np.searchsorted(model.classes_, examples.labels)
        first = np.unique(members, return_index=True)[1]
        frames = examples.frames[first].reshape(count, -1).astype(np.float32)
        frames /= np.linalg.norm(frames, axis=1, keepdims=True)
        self._alike = frames @ frames.T > _LIKE_SHAPES

        found = self._measure(page)
        usual = float(np.quantile(found.cost, 0.4))
        self.fee = 0.35 + 8 * usual
        # Narrow and small glyphs match less closely than others, even when they are right.
        by_class = _by_class(found.cost, found.kind, count, 0.3, fewest=3)
        self._usual = np.nan_to_num(by_class, nan=usual).clip(0.7 * usual, 3 * usual)
        good = found.cost <= np.quantile(found.cost, 0.7)
        self._spreads = _by_class(examples.moments[:, 2:4], members, count, 0.5, fewest=1)
        self._spreads *= np.median(found.spread[good, 1] / self._spreads[found.kind[good], 1])
        self._middles = np.full(count, np.nan)
        self._scatter = max(2.3 * np.quantile(self._gaps(found)[good], 0.6), 0.05)
        self._middles = _by_class(found.middle, found.kind, count, 0.5, fewest=3)
        self.of_page = self._price(found)

    def __call__(self, pieces: list[Cutout]) -> Array:
        return self._price(self._measure(pieces))

    def _measure(self, pieces: list[Cutout]) -> _Measures:
        glyphs = as_glyphs(pieces)
        match = self._model.match(glyphs)
        has_ink = np.isfinite(match.cost)
        kind = np.zeros(len(pieces), int)
        kind[has_ink] = np.searchsorted(self._model.classes_, match.label[has_ink])
        moments = (cv2.moments(piece.ink) for piece in pieces)
        sums = np.array([(each["mu20"], each["mu02"], each["m00"] + 1) for each in moments])
        spread = np.sqrt(sums[:, :2] / sums[:, 2:]) / [[piece.unit] for piece in pieces]
        cost = np.minimum(match.cost, 2) + _COST_FLOOR
        return _Measures(kind, cost, spread, glyphs.placement.mean(axis=1))

    def _gaps(self, found: _Measures) -> Array:
        """How far each piece's size and height are from its class's, or a class's of like shape."""
        sizes, usual = (np.log(3.5 * each + _SIZE_FLOOR) for each in (found.spread, self._spreads))
        gaps = np.empty(len(sizes))
        for kind in np.unique(found.kind):
            rows, alike = found.kind == kind, self._alike[kind]
            size_gap = np.abs(sizes[rows, None] - usual[alike]).max(axis=2)
            rise_gap = np.abs(found.middle[rows, None] - self._middles[alike]) - 0.03
            gaps[rows] = np.fmax(size_gap, rise_gap).min(axis=1)
        return gaps

    def _price(self, found: _Measures) -> Array:
        excess = np.maximum(self._gaps(found) / self._scatter - 0.7, 0)
        return found.cost / self._usual[found.kind] + np.minimum(excess**2, 10)


def _by_class(values: Array, kinds: Array, count: int, quantile: float, fewest: int) -> Array:
    """A quantile of each class's values; NaN where it has fewer than `fewest`."""
    result = np.full((count, *values.shape[1:]), np.nan)
    for kind in np.flatnonzero(np.bincount(kinds) >= fewest):
        result[kind] = np.quantile(values[kinds == kind], quantile, axis=0)
    return result
