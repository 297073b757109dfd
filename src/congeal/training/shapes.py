"""Drawings as distance fields, which can be bent and then inked again with any pen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from congeal.arrays import Array

FIELD = 64  # The side of a field, in pixels.
EXTENT = 48  # The longer side of the drawing inside it.
_FINE = 2 * FIELD
_STEPS_PER_PIXEL = 8


@dataclass(frozen=True)
class Shapes:
    """Drawings, each stored as the distance to its outline.

    Attributes
    ----------
    codes : (n, 64, 64) int8. Eighths of a pixel, negative inside the ink.
    pen : (n,) float32. Half the mean width of a stroke; 0 for a bare centre line.
    length : (n,) float32. The total length of the strokes.
    """

    codes: Array
    pen: Array
    length: Array

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> "Shapes":
        return Shapes(self.codes[rows], self.pen[rows], self.length[rows])

    def distances(self) -> Array:
        """(n, 64, 64) float32: signed distances in pixels."""
        return self.codes * np.float32(1 / _STEPS_PER_PIXEL)

    def turned(self, turn: int) -> "Shapes":
        """The drawings under one of the 8 quarter turns and mirrors; 0 leaves them alone."""
        codes = self.codes[:, :, ::-1] if turn >= 4 else self.codes
        return Shapes(np.rot90(codes, turn % 4, (1, 2)), self.pen, self.length)

    @classmethod
    def from_distances(cls, distances: Array, pen: Array, length: Array) -> "Shapes":
        """Store signed distances of shape (n, 64, 64), given in pixels."""
        codes = np.rint(np.clip(distances * _STEPS_PER_PIXEL, -127, 127)).astype(np.int8)
        return cls(codes, np.asarray(pen, np.float32), np.asarray(length, np.float32))

    @classmethod
    def from_ink(cls, images: Iterable[Array]) -> "Shapes":
        """Trace images of any size, with ink high and paper 0. None may be blank."""
        return cls.join([_trace(image) for image in images])

    @classmethod
    def join(cls, parts: Sequence["Shapes"]) -> "Shapes":
        """One record from several, in order."""
        return cls(
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.pen for part in parts]),
            np.concatenate([part.length for part in parts]),
        )


def _trace(image: Array) -> Shapes:
    x, y, width, height = cv2.boundingRect((image > 0.3 * image.max()).view(np.uint8))
    scale = _FINE * EXTENT / FIELD / max(width, height)
    centre = np.array([x + (width - 1) / 2, y + (height - 1) / 2])
    placement = np.column_stack([scale * np.eye(2), (_FINE - 1) / 2 - scale * centre])
    fine = cv2.warpAffine(image.astype(np.float32), placement, (_FINE, _FINE))
    ink = (fine > 0.4 * fine.max()).view(np.uint8)
    outside = cv2.distanceTransform(1 - ink, cv2.DIST_L2, 3)
    inside = cv2.distanceTransform(ink, cv2.DIST_L2, 3)
    # Both are measured between pixel centres, half a pixel beyond the outline.
    signed = outside - inside + (ink - np.float32(0.5))
    field = cv2.resize(signed, (FIELD, FIELD), interpolation=cv2.INTER_AREA) / 2
    outlines, _ = cv2.findContours(ink, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    length = max(sum(cv2.arcLength(outline, closed=True) for outline in outlines) / 4, 1)
    area = np.count_nonzero(ink) / 4
    return Shapes.from_distances(field[None], np.array([area / length / 2]), np.array([length]))
