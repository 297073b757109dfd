"""Starting poses: every turn and shift of a thumbnail, scored by one matrix product."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from congeal.alignment.frame import Frame
from congeal.alignment.templates import Probe, new_fits
from congeal.arrays import Array
from congeal.geometry.logarithms import exponential
from congeal.geometry.motions import turns

_LIGHTING_WIDTH = 0.2  # Variation broader than this share of the frame is taken for lighting.


class PoseSearch:
    """Finds the poses at which images correlate best with a mean, given as its pyramid.

    A `wide` search looks further, in more detail, and at other sizes and proportions too.
    """

    def __init__(
        self, frame: Frame, means: dict[int, Array], generators: int, upright: float, wide: bool
    ) -> None:
        cells = (20 if wide else 16) * (1 if generators > 2 else 1.5)
        self.spacing = 1 / min(cells, frame.side)
        detailed = [level for level in means if frame.side / 2**level >= 0.85 * cells]
        self.level = max(detailed, default=frame.levels[0])
        extents = np.array([frame.height, frame.width]) / frame.side
        self.shape = np.maximum(np.round(extents / self.spacing), 2).astype(int)
        self.reach = np.round(self.shape * (0.5 if wide else 0.375)).astype(int)
        self.blurs = [_blur_matrix(size, _LIGHTING_WIDTH / self.spacing) for size in self.shape]
        rows, columns = np.indices(self.shape) - (self.shape[:, None, None] - 1) / 2
        points = np.stack([columns.ravel(), rows.ravel()]) * self.spacing
        self.probe = Probe.at(frame, self.level, points, False, -0.5)

        count = 1 if generators < 3 else 32 if wide else 24
        angles = 2 * np.pi * np.arange(count) / count
        strains = _strains(generators if wide else 0)
        self.linear = turns(angles) @ exponential(strains)[:, None]
        self.bias = (0.02 * upright * (np.cos(angles) - 1)).astype(np.float32)
        posed = new_fits(np.zeros(len(strains) * count), frame.channels)
        posed["matrix"][:, :2, :2] = np.linalg.inv(self.linear).reshape(-1, 2, 2)
        patterns = self._thumbnails(means[self.level][None], posed)

        # The edges count less: there a wrong shape shows most, and a turned mean has no corners.
        radius = np.hypot(2 * rows / self.shape[0], 2 * columns / self.shape[1])
        self.window = np.clip((1.2 - radius) / 0.5, 0, 1).astype(np.float32).ravel()
        self.patterns = patterns.reshape(len(posed), -1) * np.tile(self.window, frame.channels)
        energy = (patterns**2).sum(axis=1).reshape(len(posed), -1) * self.window
        in_view = self._shifted(np.ones((1, 1, *self.shape), np.float32))[0] @ energy.T
        # The less of the mean is in view, the easier it is to match by chance.
        self.scale = 1 / np.sqrt(0.75 * in_view + 0.25 * energy.sum(axis=1) + 1e-9)
        self.window_in_view = self._window_sums()

    def best(self, levels: dict[int, Array], images: Array, count: int) -> tuple[Array, Array]:
        """For some images of a batch, distinct poses (n, count, 3, 3) and scores, best first."""
        thumbnails = self._thumbnails(levels[self.level], new_fits(images, 1))
        energy = (thumbnails**2).sum(axis=1).reshape(len(images), -1)
        in_window = energy @ self.window_in_view
        norms = np.sqrt(in_window + 0.1 * in_window.max(axis=1, keepdims=True) + 1e-9)
        shapes, angles = self.linear.shape[:2]
        grid = (*(2 * self.reach + 1), angles)
        scores = np.empty((len(images), np.prod(grid[:2]), angles), np.float32)
        chosen_shape = np.zeros(scores.shape, np.intp)
        for index, thumbnail in enumerate(thumbnails):
            products = self._shifted(thumbnail[None])[0] @ self.patterns.T * self.scale
            if shapes > 1:
                by_shape = products.reshape(-1, shapes, angles)
                products, chosen_shape[index] = by_shape.max(axis=1), by_shape.argmax(axis=1)
            scores[index] = products
        scores = (scores / norms[..., None] + self.bias).reshape(len(images), *grid)

        peaks, heights = _peaks(scores, count)
        down, across, angle = np.unravel_index(peaks, grid)
        shape = np.take_along_axis(chosen_shape.reshape(len(images), -1), peaks, axis=1)
        poses = np.tile(np.eye(3), (*peaks.shape, 1, 1))
        poses[..., :2, :2] = self.linear[shape, angle]
        poses[..., :2, 2] = (np.stack([across, down], axis=-1) - self.reach[::-1]) * self.spacing
        return poses, heights

    def _thumbnails(self, images: Array, fits: Array) -> Array:
        """(n, channels, h, w), less their lighting, and zero where unknown."""
        values = self.probe.sample(images, fits).reshape(len(fits), -1, *self.shape)
        known = np.isfinite(values).astype(np.float32)
        values = np.where(known, values, 0)
        down, across = self.blurs
        lighting = down @ values @ across / (down @ known @ across + 1e-9)
        return (values - lighting) * known

    def _shifted(self, thumbnails: Array) -> Array:
        """Every shift of each thumbnail, as (n, shifts, channels x pixels)."""
        (height, width), (down, across) = self.shape, self.reach
        padded = np.zeros((*thumbnails.shape[:2], height + 2 * down, width + 2 * across), "f4")
        padded[..., down : down + height, across : across + width] = thumbnails
        views = sliding_window_view(padded, (height, width), axis=(2, 3))
        return np.moveaxis(views, 1, 3).reshape(len(thumbnails), -1, thumbnails[0].size)

    def _window_sums(self) -> Array:
        """The window at every shift, as (pixels, shifts)."""
        return self._shifted(self.window.reshape(1, 1, *self.shape))[0, ::-1].T.copy()


def _blur_matrix(size: int, deviation: float) -> Array:
    gaps = np.subtract.outer(np.arange(size), np.arange(size))
    return np.exp(-0.5 * (gaps / deviation) ** 2).astype(np.float32)


def _strains(generators: int) -> Array:
    """Logarithms of the changes of size and proportion to try, (n, 2, 2)."""
    sizes = [0, -0.22, 0.22] if generators > 3 else [0]
    directions = np.exp(2j * np.pi * np.arange(5) / 5) if generators > 4 else []
    shapes = [0j, *(0.2 * direction for direction in directions)]
    return np.array(
        [[[size + s.real, s.imag], [s.imag, size - s.real]] for size in sizes for s in shapes]
    )


def _peaks(scores: Array, count: int) -> tuple[Array, Array]:
    """Flat places and heights of the highest separate peaks of each (down, across, angle) grid."""
    flat, grid = scores.reshape(len(scores), -1), scores.shape[1:]
    each = np.arange(len(scores))
    nearby = np.indices((3, 3, 3)).reshape(3, 1, -1) - 1
    peaks, heights = [], []
    for _ in range(count):
        peaks.append(flat.argmax(axis=1))
        heights.append(flat[each, peaks[-1]])
        around = np.array(np.unravel_index(peaks[-1], grid))[..., None] + nearby
        flat[each[:, None], np.ravel_multi_index(around, grid, ("clip", "clip", "wrap"))] = -np.inf
    return np.stack(peaks, axis=1), np.stack(heights, axis=1)
