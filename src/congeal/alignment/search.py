"""Starting poses: every turn and shift of a thumbnail, scored by one matrix product."""

import numpy as np

from congeal.alignment.frame import Frame
from congeal.alignment.templates import new_fits
from congeal.alignment.thumbnails import Thumbnails
from congeal.arrays import Array
from congeal.geometry.logarithms import exponential
from congeal.geometry.motions import turns
from congeal.jit import kernel

_LIGHTING_WIDTH = 0.2  # Variation broader than this share of the frame is taken for lighting.


class PoseSearch:
    """Finds the poses at which images correlate best with a mean, given as its pyramid.

    A `wide` search looks further, in more detail, and at other sizes and proportions too.
    """

    def __init__(
        self, frame: Frame, means: dict[int, Array], generators: int, upright: float, wide: bool
    ) -> None:
        # Beside the other work on a large image, a finer thumbnail costs little.
        cells: float = 32 if frame.side >= 256 else 24 if wide else 16
        cells *= 1 if generators > 2 else 1.5
        cells = min(cells, max(frame.side / 2, min(frame.side, 14)))
        levels = range(min(means), max(means) + 1)
        self.thumbnails, self.spacing = Thumbnails(frame, levels, cells, _LIGHTING_WIDTH), 1 / cells
        self.level, self.shape = self.thumbnails.level, self.thumbnails.shape
        self.reach = np.round(self.shape * (0.5 if wide else 0.375)).astype(int)

        count = 1 if generators < 3 else 8 * round(cells / 5.5 + 0.1)
        angles = 2 * np.pi * np.arange(count) / count
        self.linear = turns(angles) @ exponential(_strains(generators if wide else 0))[:, None]
        shifts = (np.indices(2 * self.reach + 1).reshape(2, -1).T - self.reach) * self.spacing
        turning = upright * (1 - np.cos(angles))
        self.bias = (-0.02 * turning).astype(np.float32)
        self.remoteness = np.add.outer(2 * np.vecdot(shifts, shifts), 0.25 * turning).astype("f4")
        posed = new_fits(np.zeros(len(self.linear) * count), frame.channels)
        posed["matrix"][:, :2, :2] = np.linalg.inv(self.linear).reshape(-1, 2, 2)
        patterns = self.thumbnails.of(means[self.level][None], posed)

        # The edges count less: there a wrong shape shows most, and a turned mean has no corners.
        radius = np.hypot(*(2 * self.thumbnails.offsets / self.shape[:, None, None]))
        window = np.clip((1.2 - radius) / 0.5, 0, 1).astype(np.float32)
        self.patterns = (patterns * window).reshape(len(posed), -1).T.copy()
        energy = (patterns**2 * window).sum(axis=1).reshape(len(posed), -1)
        in_view = self._shifted(np.ones((1, *self.shape), np.float32)) @ energy.T
        # The less of the mean is in view, the easier it is to match by chance.
        self.scale = 1 / np.sqrt(0.75 * in_view + 0.25 * energy.sum(axis=1) + 1e-9)
        self.windows = self._shifted(window[None])[::-1].copy()

    def best(self, levels: dict[int, Array], images: Array, count: int) -> tuple[Array, Array]:
        """For some images of a batch, distinct poses (n, count, 3, 3) and scores, the best first.

        The later half favour small moves: a repeating pattern has more good poses than are tried.
        """
        thumbnails = self.thumbnails.of(levels[self.level], new_fits(images, 1))
        energies = (thumbnails**2).sum(axis=1).reshape(len(images), -1, 1)
        energies = (self.windows @ energies)[..., 0]
        norms = 1 / np.sqrt(energies + 0.1 * energies.max(axis=1, keepdims=True) + 1e-9)
        places, heights = np.empty((len(images), count, 4), np.intp), np.empty((len(images), count))
        down, across = self.reach
        terms = self.patterns, self.scale, self.bias, self.remoteness, down, across
        _best_poses(thumbnails, norms, *terms, places, heights)
        poses = np.tile(np.eye(3), (*heights.shape, 1, 1))
        poses[..., :2, :2] = self.linear[places[..., 2], places[..., 3]]
        poses[..., :2, 2] = (places[..., :2] - self.reach)[..., ::-1] * self.spacing
        return poses, heights

    def _shifted(self, thumbnail: Array) -> Array:
        out = np.zeros((np.prod(2 * self.reach + 1), thumbnail.size), np.float32)
        _shift(thumbnail, self.reach[0], self.reach[1], out)
        return out


def _strains(generators: int) -> Array:
    """Logarithms of the changes of size and proportion to try, (n, 2, 2)."""
    strains = [size * np.eye(2) for size in ([0, -0.2, 0.2] if generators > 3 else [0])]
    if generators > 4:
        strains += [0.17 * turn @ np.diag([1, -1]) for turn in turns(np.arange(6) * np.pi / 3)]
    return np.array(strains)


@kernel
def _shift(thumbnail: Array, down: int, across: int, out: Array) -> None:
    """Each shift of a (channels, h, w) thumbnail, as a row of `out`, with zeros coming in."""
    channels, height, width = thumbnail.shape
    # Indices that cannot be negative let these loops become plain vector copies.
    size, pitch = np.uint64(height * width), np.uint64((height + 2 * down) * width)
    strip = np.zeros(channels * np.int64(pitch), np.float32)
    for dx in range(2 * across + 1):
        for channel in range(channels):
            for y in range(height):
                start = np.uint64((channel * (height + 2 * down) + down + y) * width)
                for x in range(width):
                    source = np.uint64(x + dx - across)
                    is_inside = source < np.uint64(width)
                    strip[start + np.uint64(x)] = thumbnail[channel, y, source] if is_inside else 0
        for dy in range(2 * down + 1):
            shift = dy * (2 * across + 1) + dx
            for channel in range(channels):
                start = np.uint64(channel) * pitch + np.uint64(dy * width)
                target = np.uint64(channel) * size
                for i in range(size):
                    out[shift, target + i] = strip[start + i]


@kernel
def _best_poses(
    thumbnails: Array,
    norms: Array,
    patterns: Array,
    scale: Array,
    bias: Array,
    remoteness: Array,
    down: int,
    across: int,
    places: Array,
    heights: Array,
) -> None:
    """The highest separate peaks of correlation, each as (down, across, strain, angle)."""
    rows, columns, angles = 2 * down + 1, 2 * across + 1, len(bias)
    shifted = np.empty((rows * columns, len(patterns)), np.float32)
    products = np.empty_like(scale)
    scores = np.empty((rows * columns, angles), np.float32)
    tops = np.empty(rows * columns, np.float32)
    first_near = (heights.shape[1] + 1) // 2
    for index in range(len(thumbnails)):
        _shift(thumbnails[index], down, across, shifted)
        np.dot(shifted, patterns, products)
        for shift in range(len(scores)):
            for pose in range(products.shape[1]):
                products[shift, pose] *= scale[shift, pose] * norms[index, shift]
            for angle in range(angles):
                scores[shift, angle] = products[shift, angle] + bias[angle]
            for first in range(angles, products.shape[1], angles):
                for angle in range(angles):
                    score = products[shift, np.uint64(first + angle)] + bias[angle]
                    scores[shift, angle] = max(scores[shift, angle], score)
            tops[shift] = scores[shift, _highest(scores[shift])]
        for peak in range(heights.shape[1]):
            for shift in range(len(scores) if peak == first_near else 0):
                for angle in range(angles):
                    scores[shift, angle] -= remoteness[shift, angle]
                tops[shift] = scores[shift, _highest(scores[shift])]
            shift = _highest(tops)
            row, column, angle = shift // columns, shift % columns, _highest(scores[shift])
            strain, strained = 0, products[shift, angle:]
            for other in range(products.shape[1] // angles):
                if strained[other * angles] > strained[strain * angles]:
                    strain = other
            place, heights[index, peak] = places[index, peak], strained[strain * angles]
            place[0], place[1], place[2], place[3] = row, column, strain, angle
            for y in range(max(row - 1, 0), min(row + 2, rows)):
                for x in range(max(column - 1, 0), min(column + 2, columns)):
                    near = y * columns + x
                    for turn in range(angle - 1, angle + 2):
                        scores[near, turn % angles] = -np.inf
                    tops[near] = scores[near, _highest(scores[near])]


@kernel
def _highest(values: Array) -> int:
    best, top = 0, values[0]
    for i in range(values.size):
        if values[i] > top:
            best, top = i, values[i]
    return best
