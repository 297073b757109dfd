"""How well the examples explain a piece of ink, in shape and in size."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.pages.glyphs import Cutout, as_glyphs

if TYPE_CHECKING:
    from congeal.recognition import Recognizer

_COST_FLOOR = 0.01
_LIKE_SHAPES = 0.88  # The correlation from which two classes may differ only in size.
_SIZE_FLOOR = 0.12  # Added to sizes, in units of the text's, since blur swells small marks most.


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
        examples = model.examples_
        members = np.searchsorted(model.classes_, examples.labels)
        _, first = np.unique(members, return_index=True)
        frames = examples.frames[first].reshape(len(first), -1).astype(np.float32)
        frames /= np.linalg.norm(frames, axis=1, keepdims=True)
        self._alike = frames @ frames.T > _LIKE_SHAPES
        spreads = examples.moments[:, 2:4]
        self._spreads = np.array(
            [np.median(spreads[members == k], axis=0) for k in range(len(first))]
        )

        classes, cost, spread = self._measure(page)
        usual = np.quantile(cost, 0.4)
        self.fee = 0.35 + 8 * float(usual)
        # Narrow and small glyphs match less closely than others, even when they are right.
        self._usual = np.full(len(first), usual)
        for kind in np.flatnonzero(np.bincount(classes) >= 3):
            self._usual[kind] = np.clip(
                np.quantile(cost[classes == kind], 0.3), 0.7 * usual, 3 * usual
            )
        good = cost <= np.quantile(cost, 0.7)
        self._spreads *= np.median(spread[good, 1] / self._spreads[classes[good], 1])
        self._scatter = np.maximum(
            1.5 * np.quantile(self._size_gaps(classes, spread)[good], 0.85), 0.05
        )
        self.of_page = self._price(classes, cost, spread)

    def __call__(self, pieces: list[Cutout]) -> Array:
        return self._price(*self._measure(pieces))

    def _measure(self, pieces: list[Cutout]) -> tuple[Array, Array, Array]:
        match = self._model.match(as_glyphs(pieces))
        has_ink = np.isfinite(match.cost)
        classes = np.zeros(len(pieces), int)
        classes[has_ink] = np.searchsorted(self._model.classes_, match.label[has_ink])
        sums = [[m["mu20"], m["mu02"], m["m00"]] for m in (cv2.moments(p.ink) for p in pieces)]
        sums = np.array(sums)
        spread = np.sqrt(sums[:, :2] / (sums[:, 2:] + 1)) / [[piece.unit] for piece in pieces]
        return classes, np.minimum(match.cost, 2) + _COST_FLOOR, spread

    def _size_gaps(self, classes: Array, spread: Array) -> Array:
        """The log ratio of each piece's size to that of its class, or of a class of like shape."""
        found, expected = (np.log(3.5 * values + _SIZE_FLOOR) for values in (spread, self._spreads))
        gaps = np.empty(len(classes))
        for kind in np.unique(classes):
            rows = classes == kind
            gaps[rows] = (
                np.abs(found[rows, None] - expected[self._alike[kind]]).max(axis=2).min(axis=1)
            )
        return gaps

    def _price(self, classes: Array, cost: Array, spread: Array) -> Array:
        excess = np.maximum(self._size_gaps(classes, spread) / self._scatter - 0.7, 0)
        return cost / self._usual[classes] + np.minimum(excess**2, 10)
