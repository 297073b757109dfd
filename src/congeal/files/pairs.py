"""Pairs of patches from two folders of images with matching names."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images import as_images, find_image_files, to_grey
from congeal.parallel import report_progress

_LARGEST_WHOLE_PATCH = 9
_PATCH = 5
_MOST_PAIRS = 100_000


def unit_grey(image: Array) -> Array:
    """Brightness as float32, with 8-bit and 16-bit files on the same scale of 0 to 1."""
    is_fraction = image.dtype in (np.uint8, np.uint16)
    return to_grey(image) / np.float32(np.iinfo(image.dtype).max if is_fraction else 1)


def read_pairs(
    first: Path, second: Path, size: int | None = None
) -> tuple[Array, Array, list[str]]:
    """Read the images that have the same name, less its extension, in two folders.

    Images of up to 9 x 9 pixels are the patches, unless `size` is given. From larger ones, squares
    of `size` (or 5) are cut at the same places in both, without overlap: about 100,000 at most.

    Returns
    -------
    a, b : (n, h, w) float32, in the order of the files.
    problems : a sentence for each file that was left out.
    """
    left, right = _by_name(first), _by_name(second)
    names = [name for name in left if name in right]
    if not names:
        raise InputError(f"No image in {first} has the name of an image in {second}.")
    unmatched = [(left | right)[name] for name in sorted(left.keys() ^ right.keys())]
    problems = [f"{path} has no partner in the other folder." for path in unmatched]
    rng, parts = np.random.default_rng(0), []
    for done, name in enumerate(names, 1):
        try:
            parts += _patches(left[name], right[name], size, -(-_MOST_PAIRS // len(names)), rng)
        except InputError as error:
            problems.append(str(error))
        report_progress("Reading", done, len(names))
    if not parts:
        raise InputError(f"No pair could be used. {problems[-1]}")
    if len({(a.shape[1:], b.shape[1:]) for a, b in parts}) > 1:
        raise InputError("The images differ in size, so give the size of the patches to cut.")
    a, b = (np.concatenate(side) for side in zip(*parts, strict=True))
    return a, b, problems


def _by_name(folder: Path) -> dict[Path, Path]:
    paths: dict[Path, Path] = {}
    for path in find_image_files(folder):
        earlier = paths.setdefault(path.relative_to(folder).with_suffix(""), path)
        if earlier != path:
            raise InputError(f"{earlier} and {path} have the same name, so pairing is ambiguous.")
    return paths


def _patches(
    first: Path, second: Path, size: int | None, most: int, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    left, right = ([unit_grey(image) for image in as_images(path)] for path in (first, second))
    if len(left) != len(right):
        raise InputError(f"{first} and {second} hold different numbers of images.")
    parts = []
    for a, b in zip(left, right, strict=True):
        if size is None and max(*a.shape, *b.shape) <= _LARGEST_WHOLE_PATCH:
            parts.append((a[None], b[None]))
            continue
        side = size or _PATCH
        if a.shape != b.shape or min(a.shape) < side:
            raise InputError(f"{first} and {second} must be one size, at least {side} x {side}.")
        a, b = (sliding_window_view(image, (side, side))[::side, ::side] for image in (a, b))
        chosen = np.sort(rng.permutation(a.shape[0] * a.shape[1])[: -(-most // len(left))])
        places = np.unravel_index(chosen, a.shape[:2])
        parts.append((a[places], b[places]))
    return parts
