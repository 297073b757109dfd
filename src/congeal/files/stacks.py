"""Read images of one size into one array, for methods that treat each pixel as a column."""

from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images import ImageSet, to_grey, without_alpha
from congeal.parallel import chunk_slices, map_anywhere, report_progress

_CHUNKS = 200  # Enough to share among workers, however many images there are.


@dataclass(frozen=True)
class PixelStack:
    """The readable images, (m, h, w) or (m, h, w, 3), and for each of all n, its problem or ""."""

    images: Array
    problems: Array


def read_same_size(images: ImageSet, size: int | None = None) -> PixelStack:
    """Stack images, resized to `size` x `size` if that is given. An array file is not copied.

    If some images are grey, all become grey. If their depths differ, all are scaled to 0..1.
    """
    problems = np.full(len(images), "", object)
    whole = images.as_stack()
    if size is None and whole is not None and whole.shape[3:] in ((), (3,)):
        return PixelStack(whole, problems)
    found, names = [], images.names
    chunks = map(images.select, chunk_slices(len(images), 1 + len(images) // _CHUNKS))
    outcomes = chain.from_iterable(map_anywhere(partial(_read, size), chunks))
    for index, image in enumerate(outcomes):
        report_progress("Reading", index + 1, len(images))
        if isinstance(image, InputError):
            problems[index] = str(image)
            continue
        found.append(image)
        if image.shape[:2] != found[0].shape[:2]:
            first = names[(problems == "").argmax()]
            raise InputError(
                f"{names[index]} is {image.shape[1]} x {image.shape[0]}, but {first} is "
                f"{found[0].shape[1]} x {found[0].shape[0]}. Pass --size to resize them all."
            )
    if not found:
        raise InputError(f"Cannot read {names[0]}: {problems[0]}." if names else "No images given.")
    if len({image.dtype for image in found}) > 1:
        found = [image / np.float32(_white(image)) for image in found]
    if len({image.shape for image in found}) > 1:
        found = [to_grey(image) for image in found]
    return PixelStack(np.stack(found), problems)


def _read(size: int | None, images: ImageSet) -> list[Array | InputError]:
    return [
        image if isinstance(image, InputError) else _resized(without_alpha(image), size)
        for image in images.read_each()
    ]


def _white(image: Array) -> int:
    return np.iinfo(image.dtype).max if image.dtype.kind in "ui" else 1


def _resized(image: Array, size: int | None) -> Array:
    if size is None:
        return image
    import cv2  # Slow to load, and most runs resize nothing.

    resized = cv2.resize(image.astype(np.float32), (size, size), interpolation=cv2.INTER_AREA)
    return resized if image.dtype.kind not in "ui" else resized.round().astype(image.dtype)
