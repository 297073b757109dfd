"""Resample one image under a warp, keeping its dtype and range."""

from functools import partial
from numbers import Real

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError, check_choice

INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
}
MAX_SIDE = 32766  # OpenCV holds coordinates in 16 bits.
_OPENCV_DTYPES = frozenset(map(np.dtype, ["u1", "u2", "i2", "f4", "f8"]))


def warp_image(
    image: Array,
    matrix: Array,
    shape: tuple[int, int],
    *,
    displacement: Array | None = None,
    interpolation: str = "linear",
    fill: float | str = "border",
) -> Array:
    """The image sampled at matrix @ (p + displacement[p]) for each pixel p of a new grid.

    Parameters
    ----------
    image : (h, w) or (h, w, channels), of any real dtype.
    matrix : (3, 3), from the result's pixels to the image's.
    shape : the result's height and width.
    displacement : float32 (height, width, 2), as x and y. The matrix must then be affine.
    interpolation : "nearest", "linear" or "cubic". Cubic is held within the image's own range.
    fill : what lies outside the image: a value, "border" for the median of its outermost pixels,
        or "edge" to repeat them.
    """
    check_choice("interpolation", interpolation, INTERPOLATIONS)
    if max(*shape, *image.shape[:2]) > MAX_SIDE:
        raise InputError(f"An image to be warped has at most {MAX_SIDE:,} pixels a side.")
    if image.shape[2:] > (4,):  # OpenCV's limit.
        warp = partial(
            warp_image, displacement=displacement, interpolation=interpolation, fill=fill
        )
        return np.dstack([warp(plane, matrix, shape) for plane in np.moveaxis(image, 2, 0)])
    outside = _outside(image, fill)
    source = image if image.dtype in _OPENCV_DTYPES else image.astype(np.float64)
    shrinking = abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0])
    if shrinking > 3 and interpolation != "nearest":
        source = cv2.GaussianBlur(source, (0, 0), np.sqrt(shrinking - 1) / 3)

    method, size = INTERPOLATIONS[interpolation], (shape[1], shape[0])
    if displacement is not None:
        pixels = np.moveaxis(np.indices(shape, np.float32)[::-1], 0, 2)
        places = cv2.transform(pixels + displacement, matrix[:2])
        result = cv2.remap(source, places, None, method, None, *outside)
    elif matrix[2, 0] or matrix[2, 1]:
        result = cv2.warpPerspective(
            source, matrix, size, None, method | cv2.WARP_INVERSE_MAP, *outside
        )
    else:
        result = cv2.warpAffine(
            source, matrix[:2], size, None, method | cv2.WARP_INVERSE_MAP, *outside
        )
    if interpolation == "cubic":
        limits = [source.min(), source.max(), *([] if isinstance(fill, str) else [fill])]
        np.clip(result, np.nanmin(limits), np.nanmax(limits), out=result, casting="unsafe")
    if source.dtype != image.dtype and image.dtype.kind != "f":
        result = np.rint(result)
    return result.astype(image.dtype, copy=False).reshape(*shape, *image.shape[2:])


def _outside(image: Array, fill: float | str) -> tuple[int, list[float]]:
    """OpenCV's border mode and value."""
    if fill == "edge":
        return cv2.BORDER_REPLICATE, [0.0]
    if fill == "border":
        rim = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
        rim.partition(len(rim) // 2, axis=0)
        return cv2.BORDER_CONSTANT, rim[len(rim) // 2].astype(float).reshape(-1).tolist()
    if not isinstance(fill, Real):
        raise InputError(f"fill must be a number, 'border' or 'edge'; got {fill!r}.")
    if (
        image.dtype.kind in "ui"
        and not np.iinfo(image.dtype).min <= fill <= np.iinfo(image.dtype).max
    ):
        raise InputError(f"An image of dtype {image.dtype} cannot be filled with {fill}.")
    return cv2.BORDER_CONSTANT, [float(fill)] * 4
