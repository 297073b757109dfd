"""Images made ready to align: in the frame, standardised, and at every level of detail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from congeal.alignment.frame import Frame
from congeal.arrays import Array
from congeal.geometry.warping import warp_image
from congeal.images import to_grey

# Smoothing by (1, 2, 1) / 4 keeps 0.141 of white noise's variance and takes away a part with 0.641.
_NOISE_KEPT_FOR_REMOVED = 0.141 / 0.641


@dataclass(frozen=True)
class Pyramids:
    """A batch of images with mean 0 and deviation 1, and NaN where masked.

    Attributes
    ----------
    levels : for each of the frame's levels, float32 (n, channels, h, w), smoothed.
    sharp : float32 (n, 1, h, w). Grey and unsmoothed, at the frame's ink level.
    noise : (n,). The variance of the finest level that its grain would explain if it were noise.
    blank : (n,) bool. Whether an image is flat, and so was left at zero.
    """

    levels: dict[int, Array]
    sharp: Array
    noise: Array
    blank: Array

    @classmethod
    def empty(cls, frame: Frame, count: int) -> "Pyramids":
        """Room for `count` images, all blank until they are `put`."""
        levels = {
            level: np.zeros((count, frame.channels, *frame.shape(level)), np.float32)
            for level in frame.levels
        }
        sharp = np.zeros((count, 1, *frame.shape(frame.ink_level)), np.float32)
        return cls(levels, sharp, np.zeros(count), np.ones(count, bool))

    def put(self, index: int, frame: Frame, image: Array, mask: Array | None) -> None:
        """Store one checked image, of any size and dtype."""
        planes = _planes(image, frame, mask)
        has_gaps = mask is not None or image.shape[:2] != frame.shape()
        if not _standardise(planes, has_gaps):
            return
        self.blank[index] = False
        finest, ink_level = frame.levels[0], frame.ink_level
        for channel, plane in enumerate(planes):
            plane = halved(plane, has_gaps, finest)
            self.sharp[index, 0] += halved(plane, has_gaps, ink_level - finest) / len(planes)
            smooth = _filtered(_smoothed, plane, has_gaps)
            pair: Sequence[Array] = (plane, smooth)
            if has_gaps:
                known = np.isfinite(plane - smooth)
                pair = (plane[known], smooth[known])
            grain = cv2.norm(*pair, cv2.NORM_L2SQR) / max(pair[0].size, 1)
            self.noise[index] += _NOISE_KEPT_FOR_REMOVED * grain / len(planes)
            for level, stack in self.levels.items():
                smooth = halved(smooth, has_gaps, int(level > finest))
                stack[index, channel] = smooth


def halved(plane: Array, has_gaps: bool, times: int = 1) -> Array:
    """The plane `times` levels further up its pyramid."""
    for _ in range(times):
        plane = _filtered(cv2.pyrDown, plane, has_gaps)
    return plane


def _smoothed(plane: Array) -> Array:
    """Interpolation blurs noise most between pixels, and would pull an unsmoothed fit there."""
    return cv2.GaussianBlur(plane, (3, 3), 0)


def _filtered(blur: Callable[[Array], Array], plane: Array, has_gaps: bool) -> Array:
    """Blur the known pixels alone, so that gaps neither grow nor leak into their surroundings."""
    if not has_gaps:
        return blur(plane)
    known = np.isfinite(plane)
    share = blur(known.astype(np.float32))
    return blur(np.where(known, plane, 0)) / np.where(share > 0.6, share, np.nan)


def _planes(image: Array, frame: Frame, mask: Array | None) -> Array:
    """A new float32 (channels, h, w) array in the frame."""
    if not np.can_cast(image.dtype, np.float32):
        image = image - np.float64(image.min())  # Else float32 could not hold a faint pattern.
        image /= image.max() or 1
    pixels = with_channels(image, frame.channels)
    if mask is not None:
        pixels = np.where(mask[..., None], pixels, np.float32(np.nan))
    if image.shape[:2] != frame.shape():
        pixels = warp_image(pixels, frame.placement(image.shape[:2]), frame.shape(), fill=np.nan)
    return pixels.transpose(2, 0, 1).copy()


def with_channels(image: Array, channels: int) -> Array:
    """Float32 (h, w, channels): the image's own if it has that many, else its brightness."""
    if image.shape[2:] == (channels,):
        return image.astype(np.float32, copy=False)
    grey = to_grey(image)[..., None]
    return grey if channels == 1 else grey.repeat(channels, axis=2)


def _standardise(planes: Array, has_gaps: bool) -> bool:
    """In place. False if there is nothing to see."""
    variance = 0.0
    for plane in planes:
        known = np.isfinite(plane).view(np.uint8) if has_gaps else None
        mean, deviation = (value.item() for value in cv2.meanStdDev(plane, mask=known))
        plane -= mean
        if deviation > 1e-6 * abs(mean):  # More than the rounding of a flat image.
            variance += deviation**2 / len(planes)
    if not 1e-70 < variance < np.inf:
        return False
    planes *= variance**-0.5
    return True
