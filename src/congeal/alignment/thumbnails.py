"""Small views of fitted images, less their broad variation."""

import numpy as np

from congeal.alignment.frame import Frame
from congeal.alignment.templates import Probe
from congeal.arrays import Array


class Thumbnails:
    """A grid of about `cells` x `cells` over the frame, read from the level that suits it.

    Variation broader than `breadth`, a share of the frame's side, is taken out.
    """

    def __init__(self, frame: Frame, levels: range, cells: float, breadth: float) -> None:
        detailed = [level for level in levels if frame.side / 2**level >= 0.85 * cells]
        self.level = max(detailed, default=levels[0])
        extents = np.array([frame.height, frame.width]) / frame.side
        self.shape = np.maximum(np.round(extents * cells), 2).astype(int)
        self.offsets = np.indices(self.shape) - (self.shape[:, None, None] - 1) / 2
        points = self.offsets[::-1].reshape(2, -1) / cells
        self._probe = Probe.at(frame, self.level, points, False)
        self._blurs = [_blur_matrix(size, breadth * cells) for size in self.shape]

    def of(self, images: Array, fits: Array) -> Array:
        """From images at this grid's level: (n, channels, h, w), and zero where unknown."""
        values = self._probe.sample(images, fits).reshape(len(fits), -1, *self.shape)
        is_known = np.isfinite(values)
        values, known = np.where(is_known, values, 0), is_known.astype(np.float32)
        down, across = self._blurs
        return (values - down @ values @ across / (down @ known @ across + 1e-9)) * known


def _blur_matrix(size: int, deviation: float) -> Array:
    gaps = np.subtract.outer(np.arange(size), np.arange(size))
    return np.exp(-0.5 * np.minimum(np.abs(gaps) / deviation, 6) ** 2).astype(np.float32)
