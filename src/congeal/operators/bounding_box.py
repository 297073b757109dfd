"""The classical normalisation of a glyph: by its bounding box, and optionally its shear."""

from typing import Any

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.images import as_images, to_grey
from congeal.operators.ink import ink_of

_OVERSAMPLING = 3


def normalise_by_box(images: Any, size: int = 16, shear: bool = False) -> Array:
    """Centre each glyph's bounding box in a square, and make its longer side fill that.

    Parameters
    ----------
    images : images in any form that congeal accepts, with dark or light ink.
    size : the side of the square, in pixels.
    shear : first slide the rows sideways until the ink's x and y are uncorrelated.

    Returns
    -------
    (n, size, size) float32, ink 1 on paper 0. A blank image stays blank.
    """
    images = as_images(images)
    boxes = np.zeros((len(images), size, size), np.float32)
    for box, image in zip(boxes, images, strict=True):
        ink = ink_of(to_grey(image))
        if ink.any():
            box[:] = _boxed(ink, size, shear)
    return boxes


def _boxed(ink: Array, size: int, shear: bool) -> Array:
    moments = cv2.moments(ink)
    # The limit is for nearly level strokes, whose slant is all noise.
    slant = np.clip(moments["mu11"] / (moments["mu02"] or 1), -1, 1) if shear else 0.0
    y, x = np.nonzero(ink >= ink.max() / 2)
    upright = np.stack([x - slant * y, y])
    low, high = upright.min(axis=1) - 0.5, upright.max(axis=1) + 0.5
    side = (high - low).max()
    fine = size * max(_OVERSAMPLING, int(np.ceil(side / size)))
    step = side / fine
    corner = (low + high - side + step) / 2
    to_input = np.array([[1, slant], [0, 1]]) @ np.column_stack([step * np.eye(2), corner])
    warped = cv2.warpAffine(
        ink, to_input, (fine, fine), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )
    return cv2.resize(warped, (size, size), interpolation=cv2.INTER_AREA)
