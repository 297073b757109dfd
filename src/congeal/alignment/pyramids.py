"""Images made ready to align: in the frame, standardised, and at every level of detail."""

from dataclasses import dataclass

import numpy as np

from congeal.alignment.frame import Frame
from congeal.arrays import Array
from congeal.geometry.warping import warp_image
from congeal.images import to_grey
from congeal.jit import kernel

# Smoothing by (1, 2, 1) / 4 keeps 0.141 of white noise's variance and takes away a part with 0.641.
_NOISE_KEPT_FOR_REMOVED = 0.141 / 0.641


@dataclass(frozen=True)
class Pyramids:
    """A batch of images with mean 0 and deviation 1, and NaN where masked.

    Attributes
    ----------
    levels : for each of the frame's levels, float32 (n, channels, h, w). The finest is smoothed
        too: interpolation blurs noise most between pixels, and would pull a sharp fit there.
    sharp : float32 (n, 1, h, w). Grey and unsmoothed, at the frame's ink level.
    noise : (n,). The variance of the finest level that its grain would explain if it were noise.
    blank : (n,) bool. Whether an image is flat.
    """

    levels: dict[int, Array]
    sharp: Array
    noise: Array
    blank: Array

    @classmethod
    def empty(cls, frame: Frame, count: int) -> "Pyramids":
        """Room for `count` images, to be filled by `put`."""
        levels = {
            level: np.empty((count, frame.channels, *frame.shape(level)), np.float32)
            for level in frame.levels
        }
        sharp = np.empty((count, 1, *frame.shape(frame.ink_level)), np.float32)
        return cls(levels, sharp, np.empty(count), np.empty(count, bool))

    def put(self, rows: slice, frame: Frame, planes: Array) -> None:
        """Store float32 (n, channels, h, w) images of the frame's size, overwriting `planes`."""
        _standardise(planes.reshape(len(planes), frame.channels, -1), self.blank[rows])
        planes = halved(planes, frame.levels[0])
        self.sharp[rows, 0] = halved(planes, frame.ink_level - frame.levels[0]).mean(axis=1)
        smooth = blurred(planes)
        _grain(planes.reshape(len(planes), -1), smooth.reshape(len(planes), -1), self.noise[rows])
        for level, stack in self.levels.items():
            stack[rows] = smooth = halved(smooth, int(level > frame.levels[0]))


def narrowed(image: Array) -> Array:
    """An image on a scale at which float32 holds even a faint pattern."""
    if image.dtype.itemsize <= 2 or image.dtype == np.float32:
        return image
    image = image - np.float64(image.min())
    return image / (image.max() or 1)


def in_frame(image: Array, mask: Array | None, frame: Frame, channels: int) -> Array:
    """One checked image of any size as float32 (channels, h, w), with NaN where unknown."""
    pixels = _with_channels(image, channels)
    if mask is not None:
        pixels = np.where(mask[..., None], pixels, np.float32(np.nan))
    if image.shape[:2] != frame.shape():
        pixels = warp_image(pixels, frame.placement(image.shape[:2]), frame.shape(), fill=np.nan)
    return pixels.transpose(2, 0, 1)


def _with_channels(image: Array, channels: int) -> Array:
    """Float32 (h, w, channels): the image's own if it has that many, else its brightness."""
    if image.shape[2:] == (channels,):
        return image.astype(np.float32, copy=False)
    grey = to_grey(image)[..., None]
    return grey if channels == 1 else grey.repeat(channels, axis=2)


def halved(planes: Array, times: int = 1) -> Array:
    """Float32 (..., h, w) planes, `times` levels further up their pyramids."""
    for _ in range(times):
        planes = blurred(planes, halve=True)
    return planes


def blurred(planes: Array, halve: bool = False) -> Array:
    """Smoothed, from the known pixels alone, so that gaps neither grow nor leak.

    OpenCV would take one small image at a time, and the calls would cost more than the work.
    """
    stack = np.ascontiguousarray(planes, np.float32).reshape(-1, *planes.shape[-2:])
    shape = [(size + halve) >> halve for size in planes.shape[-2:]]
    result = np.empty((len(stack), *shape), np.float32)
    _binomial(stack, halve, result)
    if np.isnan(result.min()):
        known, share = np.isfinite(stack), np.empty_like(result)
        _binomial(np.where(known, stack, 0), halve, result)
        _binomial(known.astype(np.float32), halve, share)
        result /= np.where(share > 0.6, share, np.nan)
    return result.reshape(*planes.shape[:-2], *shape)


@kernel
def _binomial(planes: Array, halve: bool, out: Array) -> None:
    """Filter both ways by (1, 2, 1), or by (1, 4, 6, 4, 1) keeping every second pixel."""
    height, width = planes.shape[1:]
    padded = np.empty(width + 5, np.float32)
    line, two, four, six = padded[2:], np.float32(2), np.float32(4), np.float32(6)
    for index in range(len(planes)):
        plane = planes[index]
        for row in range(out.shape[1]):
            y, result = 2 * row if halve else row, out[index, row]
            above, level, below = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
            if halve:
                top, bottom = plane[max(y - 2, 0)], plane[min(y + 2, height - 1)]
                for x in range(width):
                    line[x] = top[x] + four * (above[x] + below[x]) + six * level[x] + bottom[x]
            else:
                for x in range(width):
                    line[x] = above[x] + two * level[x] + below[x]
            padded[0] = padded[1] = line[0]
            line[width] = line[width + 1] = line[width - 1]
            if halve:
                for x in range(result.size):
                    sides = padded[2 * x] + four * (padded[2 * x + 1] + padded[2 * x + 3])
                    total = sides + six * padded[2 * x + 2] + padded[2 * x + 4]
                    result[x] = total / np.float32(256)
            else:
                for x in range(width):
                    total = padded[x + 1] + two * padded[x + 2] + padded[x + 3]
                    result[x] = total / np.float32(16)


@kernel
def _sums(values: Array, origin: np.float32) -> tuple[float, float, float]:
    """How many values are known, and the sums of value - origin and of its square."""
    count, total, squares = 1e-9, 0.0, 0.0  # Float32 could not hold the squares of every image.
    for i in range(values.size):
        gap = np.float64(values[i] - origin) if values[i] == values[i] else 0.0
        count += 1.0 if values[i] == values[i] else 0.0
        total += gap
        squares += gap * gap
    return count, total, squares


@kernel
def _standardise(images: Array, blank: Array) -> None:
    """Centre each channel of (n, channels, pixels), and scale each image to deviation 1."""
    for index in range(len(images)):
        variance = 0.0
        for channel in range(images.shape[1]):
            values = images[index, channel]
            count, total, _ = _sums(values, np.float32(0))
            mean = np.float32(total / count)
            _, total, squares = _sums(values, mean)
            for i in range(values.size):
                values[i] -= mean
            spread = squares / count - (total / count) ** 2
            if spread > (1e-6 * mean) ** 2:  # More than the rounding of a flat image.
                variance += spread / images.shape[1]
        blank[index] = not 1e-70 < variance < np.inf
        factor = np.float32(0 if blank[index] else variance**-0.5)
        values = images[index].reshape(-1)
        for i in range(values.size):
            values[i] *= factor


@kernel
def _grain(sharp: Array, smooth: Array, noise: Array) -> None:
    """From the mean absolute difference, which a few sharp edges sway less than the variance."""
    for index in range(len(sharp)):
        first, second, count, total = sharp[index], smooth[index], np.float32(1e-9), np.float32(0)
        for i in range(first.size):
            gap = abs(first[i] - second[i])
            count += np.float32(1) if gap == gap else np.float32(0)
            total += gap if gap == gap else np.float32(0)
        noise[index] = _NOISE_KEPT_FOR_REMOVED * np.pi / 2 * (total / count) ** 2
