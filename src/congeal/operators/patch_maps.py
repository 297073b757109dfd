"""Feature maps on patches, and running weighted sums of their features over whole images."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from congeal.arrays import Array
from congeal.errors import InputError, check_choice
from congeal.images import as_images
from congeal.images.pixels import check_dtype
from congeal.operators.quadratic import apply_quadratic, outer_products
from congeal.parallel import chunk_slices, map_chunks

PatchMap = str | Callable[[Array], Any]
MAX_FEATURES = 5000  # The covariance of two sides this wide takes 800 MB.
_VALUES_A_CHUNK = 1 << 21
_ROWS_A_BAND = 96


def as_patches(patches: Any) -> Array:
    """Patches as one array, (n, h, w) or (n, h, w, channels), in their own dtype."""
    images = as_images(patches)
    stack = images.as_stack()
    if stack is None:
        each = list(images)
        if len({patch.shape for patch in each}) != 1:
            raise InputError("Expected one patch or more, all of one size.")
        stack = np.stack(each)
    check_dtype(stack)
    return stack


def features_of(patches: Array, patch_map: PatchMap) -> Array:
    """The features of each patch, as finite float64 rows."""
    if not callable(patch_map):
        check_choice("features", patch_map, ("outer", "identity"))
    values = patches.astype(np.float64)
    if callable(patch_map):
        values = np.asarray(patch_map(values))
        if values.ndim < 1 or len(values) != len(patches) or values.dtype.kind not in "buif":
            raise InputError(
                f"The feature map must return one row of real numbers a patch; for {len(patches)} "
                f"it returned {values.dtype} of shape {values.shape}."
            )
    if not np.isfinite(values).all():
        raise InputError("The patches, or their features, hold NaN or infinity.")
    count = values[0].size
    width = count * (count + 1) // 2 if patch_map == "outer" else count
    if width > MAX_FEATURES:
        raise InputError(
            f"Patches of shape {patches.shape[1:]} give {width:,} features; the limit is "
            f"{MAX_FEATURES:,}. Use smaller patches (up to 9 x 11 for outer products)."
        )
    if patch_map == "outer":
        return outer_products(values)
    return values.reshape(len(values), -1).astype(np.float64, copy=False)


def project(patches: Array, patch_map: PatchMap, weights: Array) -> Array:
    """`features @ weights`, (n, k), without holding all the features at once."""
    chunks = chunk_slices(len(patches), _VALUES_A_CHUNK // len(weights))
    return np.concatenate([features_of(patches[rows], patch_map) @ weights for rows in chunks])


def respond(
    images: Array, patch_map: PatchMap, weights: Array, shape: tuple[int, ...], n_jobs: int | None
) -> Array:
    """`project` for the patch round every pixel, with each image mirrored at its border.

    Parameters
    ----------
    images : (n, h, w, channels).
    shape : that of a patch. The pixel is at row `shape[0] // 2` and column `shape[1] // 2`.

    Returns
    -------
    (n, k, h, w) float32.
    """
    count, height, width, channels = images.shape
    margins = [(side // 2, (side - 1) // 2) for side in shape[:2]]
    padded = np.pad(images.astype(np.float32, copy=False), [(0, 0), *margins, (0, 0)], "reflect")
    responses = np.empty((count, weights.shape[1], height, width), np.float32)
    window = (shape[0], shape[1], channels)

    def fill(rows: slice) -> None:
        band, out = padded[:, rows.start : rows.stop + shape[0] - 1], responses[:, :, rows]
        if patch_map == "outer":
            apply_quadratic(band, weights, window, responses, rows.start)
            return
        windows = sliding_window_view(band, window, axis=(1, 2, 3))
        for image, row in np.ndindex(windows.shape[:2]):
            patches = windows[image, row].reshape(-1, *shape)
            out[image, :, row] = project(patches, patch_map, weights).T

    # A user's function may not be safe to call from two threads.
    map_chunks(fill, height, _ROWS_A_BAND, 1 if callable(patch_map) else n_jobs)
    return responses
