"""Bring glyphs of any size, polarity and range into one 32 x 32 frame."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images import ImageSet, as_images, without_alpha
from congeal.images.pixels import LUMA
from congeal.operators.ink import CERTAIN, extract_ink
from congeal.operators.normalising_kernels import SIZE, SLANT_REMOVED, SPREAD, resample
from congeal.parallel import map_chunks

_LONGEST_SIDE = 768  # Larger images are averaged down first; the frame cannot use their detail.
_CHUNK = 256


@dataclass(frozen=True)
class Normalised:
    """Glyphs in the standard frame, with what was taken out to get them there.

    Attributes
    ----------
    images : (n, 32, 32) float32, ink 1 on paper 0.
    moments : (n, 5) float32. The ink's centroid x and y, its standard deviations along x and y,
        all in pixels of the input, and its slant. Zero where there is no ink.
    extent : (n, 2) float32. The ink's top and bottom above the middle of the input, in its pixels.
    height, pen : (n,) float32. The input's height, and the width of its strokes, in its pixels.
    light_ink : (n,) float32. The log-odds, from that image alone, that its ink is the lighter tone.
    problem : (n,) object. Why an image could not be read, or "".

    For a large JPEG file, the input is the fraction of it that was decoded.
    """

    images: Array
    moments: Array
    extent: Array
    height: Array
    pen: Array
    light_ink: Array
    problem: Array

    def __len__(self) -> int:
        return len(self.images)

    @property
    def has_ink(self) -> Array:
        """(n,) bool: False for blank and unreadable images."""
        return self.moments[:, 3] > 0

    @property
    def common_lean(self) -> float:
        """A `lean` for the set: tight crops may not show which tone is ink, but usually agree."""
        return float(0.8 * CERTAIN * np.tanh(self.light_ink.sum() / CERTAIN))

    @classmethod
    def join(cls, parts: Sequence["Normalised"]) -> "Normalised":
        """One record from several, in order."""
        names = (field.name for field in fields(cls))
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def frame_to_input(moments: Array) -> Array:
    """The linear maps, (n, 2, 2), from offsets in the frame to offsets in each input image."""
    across, down, slant = moments[:, 2:].T.astype(float)
    longer = np.maximum(across, down)
    step_x, step_y = np.sqrt(across * longer) / SPREAD, np.sqrt(down * longer) / SPREAD
    entries = [step_x, SLANT_REMOVED * slant * step_y, np.zeros_like(step_x), step_y]
    return np.stack(entries, axis=1).reshape(-1, 2, 2)


def normalise(
    images: Any, *, lean: float | Array = 0.0, n_jobs: int | None = None, task: str | None = None
) -> Normalised:
    """Find the ink of each image, and centre, scale and partly straighten it by its moments.

    The centroid goes to the centre and the larger standard deviation to 0.21 of the width. The
    aspect ratio moves halfway to square and half the slant is removed: all of either would erase
    what tells some symbols apart.

    Parameters
    ----------
    images : images in any form that congeal accepts.
    lean : log-odds added in favour of light ink, for all images or for each.
    task : a name under which to report progress.
    """
    images = as_images(images)
    leans = np.broadcast_to(np.float32(lean), len(images))
    if len(images) <= _CHUNK:
        return _normalise_chunk(images, leans)
    return Normalised.join(
        map_chunks(
            lambda rows: _normalise_chunk(images.select(rows), leans[rows]),
            len(images),
            _CHUNK,
            n_jobs,
            task,
        )
    )


def _normalise_chunk(images: ImageSet, leans: Array) -> Normalised:
    count = len(images)
    problem = np.full(count, "", object)
    shrink = np.ones((count, 1), np.float32)
    stack = images.as_stack()
    is_plain = stack is not None and stack.ndim == 3 and max(stack.shape[1:]) <= _LONGEST_SIDE
    if is_plain and stack is not None and (stack.dtype.kind != "f" or np.isfinite(stack).all()):
        pixels = _unit_range(stack.reshape(count, -1)).ravel()
        shapes = np.tile(stack.shape[1:], (count, 1))
    else:
        tones = []
        for index, image in enumerate(images.read_each(_LONGEST_SIDE // 2)):
            if isinstance(image, InputError):
                problem[index], image = str(image), np.zeros((1, 1))
            shrink[index] = factor = -(-max(image.shape[:2]) // _LONGEST_SIDE)
            tones.append(_tone(_averaged_down(without_alpha(image), factor)))
        pixels = np.concatenate([np.empty(0, np.float32), *(_unit_range(t.ravel()) for t in tones)])
        shapes = np.array([tone.shape for tone in tones], np.int64).reshape(count, 2)
    light_ink, pen = np.empty((2, count), np.float32)
    extent = np.zeros((count, 2), np.float32)
    frames, moments = np.zeros((count, SIZE, SIZE), np.float32), np.zeros((count, 5), np.float32)
    extract_ink(pixels, shapes, leans.copy(), light_ink, pen)
    resample(pixels, shapes, frames, moments, extent)
    moments[:, :4] *= shrink
    height = shapes[:, 0].astype(np.float32) * shrink[:, 0]
    return Normalised(
        frames, moments, extent * shrink, height, pen * shrink[:, 0], light_ink, problem
    )


def _unit_range(rows: Array) -> Array:
    """Scale each row to span 0..1, as float32. A row with no contrast becomes zero."""
    rows = np.asarray(rows, None if rows.dtype in (np.uint8, np.float32) else np.float64)
    low, high = rows.min(axis=-1, keepdims=True), rows.max(axis=-1, keepdims=True)
    # On 8-bit paper, a few grey levels are grain or compression, not a mark.
    is_flat = high - low <= (6 * (low > 32) if rows.dtype == np.uint8 else 0)
    return (rows - low).astype(np.float32) / np.where(is_flat, np.inf, high - low).astype(
        np.float32
    )


def _averaged_down(image: Array, factor: int) -> Array:
    if factor == 1:
        return image
    import cv2

    size = (max(image.shape[1] // factor, 1), max(image.shape[0] // factor, 1))
    pixels = image if image.dtype in (np.uint8, np.uint16) else image.astype(np.float32)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _tone(image: Array) -> Array:
    """One value a pixel, along the colours' main axis: red on green may be equal in brightness."""
    if image.ndim == 2:
        return image
    if (image[..., 1:] == image[..., :1]).all():
        return image[..., 0]
    colours = image.reshape(-1, image.shape[2]).astype(np.float32)
    centred = colours - colours.mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    brightness = axis @ LUMA if len(axis) == 3 else axis.sum()
    return (colours @ (axis if brightness >= 0 else -axis)).reshape(image.shape[:2])
