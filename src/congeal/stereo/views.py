"""The two views, checked and brought to one scale of brightness."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images import as_image, to_grey, without_alpha
from congeal.jit import kernel

LEVELS = 1024
MIN_SIDE = 8
MAX_SIDE = 32_000  # OpenCV resamples nothing larger than 32,767.
_SAMPLES = 4000
_KNOTS = np.linspace(0, LEVELS - 1, 5)


@dataclass(frozen=True)
class View:
    """An image (h, w, 1 or 3), and the map from its values to levels 0..1023."""

    pixels: Array
    black: float
    gain: float
    tones: Array  # int16 (3, LEVELS): a curve for each channel, applied last

    def colour(self, rows: slice = slice(None), mirrored: bool = False) -> Array:
        """Levels as int16 (3, rows, w)."""
        pixels = np.ascontiguousarray(self.pixels[rows], np.float32)
        planes = np.empty((3, *pixels.shape[:2]), np.int16)
        _to_levels(pixels, self.black, self.gain, self.tones, mirrored, planes)
        return planes


@kernel
def _to_levels(
    pixels: Array, black: float, gain: float, tones: Array, mirrored: bool, planes: Array
) -> None:
    height, width, channels = pixels.shape
    for y in range(height):
        for channel in range(3):
            source, curve, row = (
                pixels[y, :, channel % channels],
                tones[channel],
                planes[channel, y],
            )
            for x in range(width):
                level = (source[x] - black) * gain
                level = min(level, LEVELS - 1) if level > 0 else 0
                row[np.uint32(width - 1 - x if mirrored else x)] = curve[np.uint32(level)]


def as_views(left: Any, right: Any) -> tuple[View, View]:
    """Check a pair of images, or say what is wrong with it."""
    images = [without_alpha(as_image(image)) for image in (left, right)]
    sizes = [f"{image.shape[1]} x {image.shape[0]}" for image in images]
    if sizes[0] != sizes[1]:
        raise InputError(
            f"The views differ in size: the left is {sizes[0]} and the right is {sizes[1]}."
        )
    if min(images[0].shape[:2]) < MIN_SIDE:
        raise InputError(f"The views are too small: {sizes[0]}; the least is {MIN_SIDE} a side.")
    if max(images[0].shape[:2]) > MAX_SIDE:
        raise InputError(f"The views are too large: {sizes[0]}; the limit is {MAX_SIDE:,} a side.")
    if any(image.shape[2:] != (3,) for image in images):
        images = [image if image.ndim == 2 else to_grey(image) for image in images]
    return _view(images[0], "left"), _view(images[1], "right")


def _view(image: Array, side: str) -> View:
    pixels = np.atleast_3d(image)
    if pixels.dtype.itemsize > 2 and pixels.dtype != np.float32:
        # Single precision would lose small contrasts on a large offset, or overflow.
        pixels = pixels - np.float64(pixels.min())
        pixels = (pixels / (pixels.max() or 1)).astype(np.float32)
    step = sampling_step(pixels.shape)
    sample = pixels[::step, ::step].astype(np.float64)
    ordered = np.sort(sample, axis=None)
    # A few hot pixels must not use up the scale.
    black, white = ordered[ordered.size // 1000], ordered[-1 - ordered.size // 1000]
    if black == white or (sample == sample[:, :1]).all():
        if (pixels == pixels[:, :1]).all():
            raise InputError(f"The {side} view is blank: nothing varies along its rows.")
        black, white = float(pixels.min()), float(pixels.max())
    tones = np.tile(np.arange(LEVELS, dtype=np.int16), (3, 1))
    return View(pixels, black, (LEVELS - 0.5) / (white - black), tones)


def sampling_step(shape: tuple[int, ...]) -> int:
    """The spacing of a grid with a few thousand points."""
    return max(1, round(np.sqrt(shape[0] * shape[1] / _SAMPLES)))


def with_like_tones(left: View, right: View, rows: Array, columns: Array) -> tuple[View, View]:
    """Give the views the same gain, gamma and white balance.

    `rows` (n,) and `columns` (2, n) sample the same regions in both. Only the samples'
    distributions are compared, so they need not match to the pixel.
    """
    samples = [
        np.sort(replace(view, pixels=view.pixels[rows, where][None]).colour()[:, 0], kind="stable")
        for view, where in zip((left, right), columns, strict=True)
    ]
    ranks = np.linspace(0.005, 0.995, 100) * (len(rows) - 1)
    quantiles = np.array(samples, float)[..., ranks.astype(int)]
    middle, half_gap = quantiles.mean(axis=0), (quantiles[1] - quantiles[0]) / 2
    # Each view moves halfway to the other, by a smooth function of the level where they meet.
    hats = np.maximum(0, 1 - np.abs(middle[..., None] - _KNOTS) / _KNOTS[1])
    bends = np.diff(np.eye(len(_KNOTS)), axis=0)
    normal = hats.mT @ hats + 0.02 * bends.T @ bends
    shifts = np.linalg.solve(normal, hats.mT @ half_gap[..., None])[..., 0]

    def curves(sign: int) -> Array:
        # The end segments run on, so that no level is cut off.
        target = np.concatenate([[-LEVELS], _KNOTS, [2 * LEVELS]])
        sources = np.maximum.accumulate(target + sign * shifts[:, [0, *range(5), 4]], axis=1)
        levels = [np.interp(np.arange(LEVELS), source, target) for source in sources]
        return np.rint(levels).astype(np.int16)

    return replace(left, tones=curves(-1)), replace(right, tones=curves(1))
