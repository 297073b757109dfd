"""Checks and conversions on the pixels of one image."""

from typing import Any

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError

MAX_PIXELS = 150_000_000  # An A0 sheet at 300 dpi has 140 million.
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def check_size(height: int, width: int) -> None:
    """Refuse an image by its stated size, before any memory is spent on it."""
    if height * width > MAX_PIXELS:
        raise InputError(f"the image is {width} x {height}; the limit is {MAX_PIXELS:,} pixels")


def check_dtype(pixels: Array) -> None:
    """Refuse an array that does not hold real numbers."""
    if pixels.dtype.kind == "c":
        raise InputError("Complex data not supported: pixels must be real numbers")
    if pixels.dtype.kind not in "buif":
        raise InputError(f"pixels must be numbers, not {pixels.dtype}")


def check_image(image: object) -> Array:
    """Return a finite (h, w) or (h, w, channels) array in its own dtype, or say what is wrong."""
    pixels = np.asarray(image)
    check_dtype(pixels)
    if pixels.ndim not in (2, 3) or pixels.size == 0:
        raise InputError(f"an image has shape (h, w) or (h, w, channels), not {pixels.shape}")
    check_size(*pixels.shape[:2])
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError("the image holds NaN or infinity")
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels


def without_alpha(image: Array) -> Array:
    """Lay a grey-alpha or RGBA image on the paper that shows it best, keeping its dtype."""
    if image.ndim == 2 or image.shape[2] not in (2, 4):
        return image
    colour, alpha = image[..., :-1], image[..., -1:]
    if alpha.min() < alpha.max():
        opacity = alpha.astype(np.float32) / alpha.max()
        solid = colour[opacity[..., 0] > 0.5]
        white = np.iinfo(image.dtype).max if image.dtype.kind in "ui" else image.max()
        is_drawn_on_own_paper = opacity.mean() > 0.7 and solid.std(axis=0).max() > 0.02 * white
        if is_drawn_on_own_paper:
            paper: Any = np.median(solid, axis=0)
        else:
            paper = 0 if solid.mean() > white / 2 else white
        colour = (opacity * colour + (1 - opacity) * paper).astype(image.dtype)
    return colour[..., 0] if colour.shape[2] == 1 else colour


def to_grey(image: Array) -> Array:
    """Brightness as float32 (h, w), on the image's own scale."""
    image = without_alpha(image)
    if image.ndim == 2:
        return image.astype(np.float32, copy=False)
    if image.shape[2] == 3:
        return image.astype(np.float32, copy=False) @ LUMA
    return image.mean(axis=2, dtype=np.float32)
