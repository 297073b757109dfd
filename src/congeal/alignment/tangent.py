"""Tangent distance: the gap left between two images after one linearised warp."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from congeal.arrays import Array
from congeal.errors import InputError, check_choice
from congeal.geometry.motions import GENERATOR_COUNTS, bends_at, velocities
from congeal.images import as_image, as_images, to_grey
from congeal.parallel import map_chunks

_PAIRS_A_CHUNK = 1 << 14
_PIXELS_A_CHUNK = 1 << 20


def tangent_distance(
    a: Any,
    b: Any,
    *,
    two_sided: bool = True,
    motion: str = "affine",
    blur: float = 0.0,
    n_jobs: int | None = None,
) -> Any:
    """The least Euclidean distance between images that may each move along their tangent plane.

    With T(a) the rates at which a's pixels change under each small motion, this is the minimum of
    |a + T(a) s - b - T(b) t| over s and t. One-sided, only `a` moves: t is zero.

    Parameters
    ----------
    a, b : one (h, w) image, or a set of images; all of one size. Colour counts as brightness.
    motion : "translation", "rigid", "similarity", "affine", "projective" or "elastic".
    blur : a Gaussian's deviation, in pixels. The plane holds for moves of about the width of an
        edge, so blurring both images lets it reach further.

    Returns
    -------
    A float for two images, (n,) for an image and a set, and (n, m) for two sets, in pixel units.

    References
    ----------
    P. Simard, Y. LeCun and J. Denker, "Efficient Pattern Recognition Using a New Transformation
    Distance", Neural Information Processing Systems 5, 1993.
    """
    check_choice("motion", motion, GENERATOR_COUNTS)
    (first, first_axes), (second, second_axes) = _as_stack(a, blur), _as_stack(b, blur)
    if first.shape[1:] != second.shape[1:]:
        raise InputError(f"The images differ in shape: {first.shape[1:]} and {second.shape[1:]}.")
    others = second.reshape(len(second), -1)
    their_planes = _tangent_planes(second, motion) if two_sided else None

    def distances(rows: slice) -> Array:
        planes, images = (
            _tangent_planes(first[rows], motion),
            first[rows].reshape(-1, others.shape[1]),
        )
        along_ours = _along(planes, images, others)
        squared = cdist(images, others, "sqeuclidean") - (along_ours**2).sum(axis=2)
        if their_planes is not None:
            cosines = np.tensordot(planes, their_planes, (2, 2)).transpose(0, 2, 3, 1)
            along_theirs = -_along(their_planes, others, images).swapaxes(0, 1)
            left = along_theirs - np.einsum("nmba,nma->nmb", cosines, along_ours)
            gram = (1 + 1e-10) * np.eye(planes.shape[1]) - cosines @ cosines.mT
            squared -= np.vecdot(left, np.linalg.solve(gram, left[..., None])[..., 0])
        return np.sqrt(np.maximum(squared, 0))

    size = max(1, min(_PAIRS_A_CHUNK // len(second), _PIXELS_A_CHUNK // others.shape[1]))
    result = np.vstack(map_chunks(distances, len(first), size, n_jobs))
    return result.reshape(*first_axes, *second_axes) if first_axes or second_axes else result.item()


def _as_stack(images: Any, blur: float) -> tuple[Array, tuple[int, ...]]:
    """Float64 (n, h, w), and the axes that the input gives the result."""
    is_one = not isinstance(images, list | tuple) and np.ndim(images) in (0, 2)
    each = [as_image(images)] if is_one else as_images(images)
    greys = [image if image.ndim == 2 else to_grey(image) for image in each]
    if len({grey.shape for grey in greys}) != 1 or min(greys[0].shape) < 2:
        raise InputError("Tangent distance needs images of one size, at least 2 x 2.")
    stack = gaussian_filter(np.array(greys, np.float64), blur, axes=(1, 2))
    return stack, () if is_one else (len(stack),)


def _tangent_planes(images: Array, motion: str) -> Array:
    """Orthonormal rows, (n, k, pixels). A motion that changes nothing gives a row of zeros."""
    shape = np.array(images.shape[1:])[:, None]
    y, x = np.indices(images.shape[1:]).reshape(2, -1) - (shape - 1) / 2
    bends = bends_at(np.column_stack([x, y]) / shape.T[:, ::-1]) if motion == "elastic" else None
    along_x, along_y = velocities(x / shape.max(), y / shape.max(), GENERATOR_COUNTS[motion], bends)
    slope_y, slope_x = (s.reshape(len(images), 1, -1) for s in np.gradient(images, axis=(1, 2)))
    tangents = along_x * slope_x + along_y * slope_y
    energies, mixes = np.linalg.eigh(tangents @ tangents.mT)
    lengths = np.sqrt(np.where(energies > 1e-10 * energies[:, -1:], energies, np.inf))
    return mixes.mT @ tangents / lengths[..., None]


def _along(planes: Array, images: Array, others: Array) -> Array:
    """Each image less each other, in the coordinates of the first one's plane: (n, m, k)."""
    return (planes @ images[..., None] - np.tensordot(planes, others, (2, 1))).swapaxes(1, 2)
