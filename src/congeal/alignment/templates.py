"""The mean of a set, prepared at each level for images to be fitted to it."""

import math
from dataclasses import dataclass

import numpy as np

from congeal.alignment import gauss_newton
from congeal.alignment.frame import MAX_CHANNELS, Frame
from congeal.alignment.pyramids import blurred
from congeal.arrays import Array
from congeal.geometry.motions import BENDS, GENERATOR_COUNTS, bends_at, velocities
from congeal.geometry.warp_prior import AFFINE_MODES, MODES, WarpPrior
from congeal.parallel import map_chunks

# One image's warp and how well it fits. Kernels update these records in place.
FIT = np.dtype(
    [
        ("matrix", "f8", (3, 3)),
        ("bend", "f4", (2, BENDS)),
        ("image", "i8"),  # Its place in the batch.
        ("light", "f4", (2 * MAX_CHANNELS + 2,)),  # Gains, offsets, and slopes along x and y.
        ("gain", "f4"),  # The mean of the channels' gains.
        ("scatter", "f4"),  # The typical squared residual on edges, outliers aside.
        ("misfit", "f4"),  # The mean absolute residual, as a share of the image's own spread.
        ("quality", "f4"),  # The correlation with the template, outliers aside.
        ("detail", "f4"),  # The correlation of their finer features alone.
        ("overlap", "f4"),  # The share of the template's edges that is in view.
        ("last_step", "f4"),  # In the level's pixels.
        ("uncertainty", "f4"),  # In the level's pixels, if the residuals were independent.
        ("rival_turn", "f4"),  # Of another pose that fits as well, in radians; NaN if none.
        ("rival_shift", "f4"),
        ("repeats", "?"),  # Whether that pose is far from this one, and no worse at all.
        ("noise", "f4"),
    ],
    align=True,
)
_INDEPENDENT_RESIDUALS = 30
_MAX_POINTS = 4096
_MAX_FINEST_POINTS = 16384
# How far things of one kind differ, along each generator. Only a poor fit feels this prior.
_DEVIATIONS = np.array([1, 1, 0.5, 0.25, 0.2, 0.2, 0.2, 0.2])
# The mean squared distance that each generator moves a point of the frame's middle.
_REACH = np.array([1, 1, 1 / 8, 1 / 8, 1 / 8, 1 / 8, 1 / 128, 1 / 128])


def new_fits(images: Array, channels: int) -> Array:
    """Records that leave the given images of a batch where they are."""
    fits = np.zeros(len(images), FIT)
    fits["image"], fits["matrix"], fits["rival_turn"] = images, np.eye(3), np.nan
    fits["light"][:, :channels] = fits["gain"] = fits["scatter"] = fits["detail"] = 1
    return fits


@dataclass(frozen=True)
class Probe:
    """Points of the frame at which the images of one level are sampled."""

    points: Array
    bends: Array
    view: Array

    @classmethod
    def at(
        cls, frame: Frame, level: int, points: Array, elastic: bool, margin: float = -0.5
    ) -> "Probe":
        """For (2, n) points. Samples less than `margin` pixels inside an image are NaN.

        The default reaches to the outer edge of the outermost pixels.
        """
        points = np.ascontiguousarray(points, np.float32)
        bends = np.empty((0, points.shape[1]), np.float32)
        if elastic:
            bends = bends_at(points.T * frame.side / [frame.width, frame.height])
        return cls(points, bends, frame.view(level, margin))

    def sample(self, images: Array, fits: Array) -> Array:
        """Each fit's image, of (n, channels, h, w), as a row of channels x points values."""
        out = np.empty((len(fits), images.shape[1] * self.points.shape[1]), np.float32)
        gauss_newton.sample(images, fits, self.points, self.bends, self.view, out)
        return out

    def velocities(self, generators: int) -> tuple[Array, Array]:
        """How fast each generator, then each bend, moves the points along x and along y."""
        return velocities(self.points[0], self.points[1], generators, self.bends)


def prior_precision(generators: int, elastic: bool, upright: float) -> Array:
    """For each generator, then each bend. Turning is free in a set that has no upright."""
    precision = _DEVIATIONS**-2.0
    precision[2] *= upright
    if not elastic:
        return precision[:generators]
    bends = np.diag(WarpPrior.by_hand(bend=0.04).covariance)[AFFINE_MODES:MODES]
    return np.r_[precision[:generators], 1 / bends, 1 / bends]


def reach(generators: int, elastic: bool, side: float) -> Array:
    """The squared distance, in pixels, that a unit of each generator and bend moves the frame."""
    return side**2 * np.r_[_REACH[:generators], np.ones(2 * BENDS * elastic)]


class Template:
    """One level of a mean image, (channels, h, w), with its gradients under a motion."""

    def __init__(
        self, frame: Frame, level: int, mean: Array, motion: str, upright: float, noise: float
    ) -> None:
        generators, elastic = GENERATOR_COUNTS[motion], motion == "elastic"
        side, is_finest = frame.side / 2**level, level == frame.levels[0]
        slope_y, slope_x = _slopes(mean, noise) * np.float32(side)
        energy = (slope_x**2 + slope_y**2 + 0 * mean).sum(axis=0)
        pixels = _strongest_in_cells(energy, _MAX_FINEST_POINTS if is_finest else _MAX_POINTS)
        self.level = level
        self.probe = Probe.at(frame, level, frame.points(level, pixels), elastic, _margin(side))
        values, slope_x, slope_y = (
            plane.reshape(len(mean), -1)[:, pixels] for plane in (mean, slope_x, slope_y)
        )

        each_channel = np.repeat(np.eye(len(mean), dtype=np.float32), len(pixels), axis=1)
        along_x, along_y = self.probe.velocities(generators)
        changes = along_x[:, None] * slope_x + along_y[:, None] * slope_y
        ramps = np.tile(self.probe.points, len(mean))
        lighting = [each_channel * values.ravel(), each_channel, ramps]
        self.rows = np.vstack([*lighting, changes.reshape(len(changes), -1)])
        edges = np.hypot(slope_x, slope_y).ravel()
        self.edges = edges / (edges.sum() + np.float32(1e-20))
        # Neighbouring residuals go together, so the points are worth fewer independent ones.
        points_for_one = edges.size / _INDEPENDENT_RESIDUALS
        self.stiffness = points_for_one * prior_precision(generators, elastic, upright)
        self.reach = reach(generators, elastic, side)

    def refine(self, levels: dict[int, Array], fits: Array, steps: int, tolerance: float) -> None:
        """Improve fits in place, each until a step is under `tolerance` of this level's pixels."""
        where = self.probe.points, self.probe.bends, self.probe.view
        terms = self.rows, self.edges, self.stiffness, self.reach
        gauss_newton.refine(levels[self.level], fits, *where, *terms, steps, tolerance)


def summed(
    frame: Frame, level: int, images: Array, fits: Array, elastic: bool, n_jobs: int | None
) -> Array:
    """(2, channels, h, w): the fitted images less their offsets, and their gains where in view."""
    shape, channels = frame.shape(level), images.shape[1]
    sums = np.empty((2, channels, math.prod(shape)), np.float32)

    def sum_block(block: slice) -> None:
        points = frame.points(level, np.arange(block.start, block.stop))
        probe = Probe.at(frame, level, points, elastic)
        part = np.zeros((2, channels, points.shape[1]), np.float32)
        gauss_newton.accumulate(images, fits, probe.points, probe.bends, probe.view, part)
        sums[..., block] = part

    map_chunks(sum_block, math.prod(shape), _MAX_FINEST_POINTS, n_jobs)
    return sums.reshape(2, channels, *shape)


def mean_image(
    frame: Frame, level: int, images: Array, fits: Array, elastic: bool, n_jobs: int | None
) -> Array:
    """The standardised mean of fitted images, (channels, h, w); NaN where none is in view."""
    totals, gains = summed(frame, level, images, fits, elastic, n_jobs)
    mean = (totals / np.where(gains > 0, gains, np.nan)).reshape(frame.channels, -1)
    known = np.isfinite(mean[0])
    if known.any():
        mean -= mean[:, known].mean(axis=1, keepdims=True)
        mean /= mean[:, known].std() or 1
    return mean.reshape(totals.shape)


def _slopes(mean: Array, noise: float) -> Array:
    """Gradients along y and x, smoothed wherever their detail is no more than noise.

    Noise in flat areas would otherwise pass for structure, slowing each step and overstating
    how firmly an image is held.
    """
    slopes = np.array(np.gradient(mean, axis=(1, 2)))
    if noise > 0:
        detail = slopes - blurred(blurred(blurred(slopes)))
        slopes -= detail * np.minimum(2.5 * noise / ((detail**2).sum(axis=0) + 1e-20), 1)
    return slopes


def _margin(side: float) -> float:
    """Smoothing biases an image's outermost pixels, but a small level cannot spare them."""
    return 0.5 if side > 40 else -0.25


def _strongest_in_cells(energy: Array, most: int) -> Array:
    """Flat indices of the strongest known pixel in each cell of a grid of about `most` cells."""
    cell = math.ceil(math.sqrt(energy.size / most))
    if cell == 1:
        return np.flatnonzero(np.isfinite(energy))
    height, width = energy.shape
    padding = [(0, -height % cell), (0, -width % cell)]
    padded = np.pad(np.nan_to_num(energy, nan=-1), padding, constant_values=-1)
    cells = padded.reshape(-1, cell, padded.shape[1] // cell, cell).swapaxes(1, 2)
    down, across = np.divmod(cells.reshape(*cells.shape[:2], -1).argmax(axis=2), cell)
    rows, columns = np.indices(down.shape) * cell + (down, across)
    return (rows * width + columns)[padded[rows, columns] >= 0]
