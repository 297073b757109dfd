"""One view of every way in which images can be given."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images.array_files import is_array_file
from congeal.images.pictures import PICTURE_SUFFIXES, picture_pixels
from congeal.images.pixels import check_dtype, check_image
from congeal.images.sources import InMemory, PictureFile, Source, TiffFile, describe, open_file

WORKING_FILES = ".congeal"  # Marks a folder of results. Hidden, so never taken for a class.
# Photographs and drawings that cannot be decoded count too, so that each gets a row.
_IMAGE_SUFFIXES = PICTURE_SUFFIXES | {
    ".avif",
    ".cr2",
    ".dng",
    ".heic",
    ".heif",
    ".jp2",
    ".jxl",
    ".nef",
    ".svg",
}


@dataclass(frozen=True)
class ImageSet:
    """Images that are read only when asked for.

    Attributes
    ----------
    sources : the files and arrays that hold them.
    origin : (n, 2) int. For each image, its source and its position there.
    placement : (n, 2) float or None. For glyphs cut from a page, the top and the bottom of the
        ink above the baseline of their line, in units of the text's size. NaN where unknown.
    """

    sources: Sequence[Source]
    origin: Array
    placement: Array | None = None

    @classmethod
    def from_sources(cls, sources: Sequence[Source], placement: Array | None = None) -> "ImageSet":
        """Every image of each source, in order."""
        counts = np.array([len(source) for source in sources], np.int64)
        source = np.repeat(np.arange(len(counts)), counts)
        position = np.arange(counts.sum()) - (counts.cumsum() - counts)[source]
        return cls(sources, np.column_stack([source, position]), placement)

    def __len__(self) -> int:
        return len(self.origin)

    def select(self, which: slice | Array | Sequence[int]) -> "ImageSet":
        """A subset, still unread."""
        placement = None if self.placement is None else self.placement[which]
        return replace(self, origin=self.origin[which], placement=placement)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """Pickle only what these images need: full paths of files, and rows of arrays."""
        used, number = np.unique(self.origin[:, 0], return_inverse=True)
        sources, position = [self.sources[index] for index in used], self.origin[:, 1].copy()
        for index, source in enumerate(sources):
            if isinstance(source, InMemory):
                rows = position[number == index]
                is_stack = isinstance(source.images, np.ndarray)
                kept = np.asarray(source.images)[rows] if is_stack else list(source.read(rows))
                sources[index] = InMemory(source.name, kept)
                position[number == index] = np.arange(len(rows))
            elif isinstance(source, PictureFile | TiffFile):
                sources[index] = replace(source, name=str(Path(source.name).absolute()))
        return ImageSet, (sources, np.column_stack([number, position]), self.placement)

    @property
    def names(self) -> list[str]:
        """A file's path, with `#position` (from 0) where it holds several images."""
        return [
            source.name if source.name and len(source) == 1 else f"{source.name}#{position}"
            for index, position in self.origin.tolist()
            for source in [self.sources[index]]
        ]

    def as_stack(self) -> Array | None:
        """The images as one array, unchecked, if they are rows of one array; otherwise None."""
        source = self.sources[self.origin[0, 0]] if len(self) else None
        if not isinstance(source, InMemory) or not isinstance(source.images, np.ndarray):
            return None
        if (self.origin[:, 0] != self.origin[0, 0]).any():
            return None
        rows = self.origin[:, 1]
        is_run = (np.diff(rows) == 1).all()
        return source.images[rows[0] : rows[-1] + 1] if is_run else source.images[rows]

    def read_each(self, enough: int | None = None) -> Iterator[Array | InputError]:
        """Each image in turn, (h, w) or (h, w, channels), or the reason that it is unreadable.

        If a longer side of `enough` pixels will do, large JPEG files are decoded at a fraction.
        """
        for index, rows in groupby(self.origin.tolist(), key=lambda row: row[0]):
            positions = [position for _, position in rows]
            source, done = self.sources[index], 0
            if isinstance(source, PictureFile):
                source = PictureFile(source.name, enough)
            while done < len(positions):
                try:
                    for image in source.read(positions[done:]):
                        yield check_image(image)
                        done += 1
                except Exception as error:  # Decoders raise errors of many kinds on damaged files.
                    yield InputError(describe(error))
                    done += 1

    def __iter__(self) -> Iterator[Array]:
        """Each image in turn; an unreadable one raises an error that names it."""
        for index, image in enumerate(self.read_each()):
            if isinstance(image, InputError):
                raise InputError(f"Cannot read {self.select([index]).names[0]}: {image}.")
            yield image


def as_images(images: Any, image_shape: Sequence[int] | None = None) -> ImageSet:
    """Accept images in any documented form.

    Parameters
    ----------
    images : an (n, h, w) or (n, h, w, channels) array; a path, or a sequence of arrays, Pillow
        images and paths of files or folders; the result of `segment`; or flattened images.
    image_shape : the shape of one image. Only flattened images need it.
    """
    if isinstance(images, ImageSet):
        return images
    if hasattr(images, "placement"):
        return ImageSet.from_sources([InMemory("", images.images)], images.placement)
    if hasattr(images, "toarray"):
        raise InputError("Sparse input is not supported for images; pass a dense array.")
    if _is_path(images) or isinstance(images, Image.Image):
        images = [images]
    if hasattr(images, "__array__") and np.ndim(images) != 1:
        return ImageSet.from_sources([InMemory("", _as_stack(np.asarray(images), image_shape))])
    if not isinstance(images, Iterable):
        raise InputError(f"Expected images or paths, got {type(images).__name__}.")
    items: list[Any] = [
        picture_pixels(item) if isinstance(item, Image.Image) else item for item in images
    ]
    if items and all(not _is_path(item) and np.ndim(item) < 2 for item in items):
        return as_images(_as_stack(np.asarray(items), image_shape))
    sources: list[Source] = []
    for are_paths, group in groupby(items, key=_is_path):
        if are_paths:
            sources += [open_file(file) for path in group for file in _files_at(Path(path))]
        else:
            sources.append(InMemory("", list(group)))
    return ImageSet.from_sources(sources)


def as_image(image: Any) -> Array:
    """One checked image, from an array, a Pillow image or a path."""
    images = as_images([image]) if _is_path(image) or isinstance(image, Image.Image) else None
    if images is None:
        return check_image(image)
    if len(images) != 1:
        raise InputError(f"{image} holds {len(images)} images where one was expected.")
    return next(iter(images))


def read_image(path: str | os.PathLike[str]) -> Array:
    """Read a file that holds one image: upright, grey (h, w) or RGB (h, w, 3), in its own dtype."""
    return as_image(Path(path))


def find_image_files(folder: Path) -> list[Path]:
    """Image files below a folder, in numeric order, without litter or congeal's own results."""
    found: list[Path] = []
    seen: set[str] = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        is_result = WORKING_FILES in folders and bool(seen)
        if is_result or os.path.realpath(parent) in seen:
            folders.clear()
            continue
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(name for name in folders if not is_litter(name))
        paths = (Path(parent, name) for name in files if not is_litter(name))
        found += [path for path in paths if is_image_file(path)]
    return sorted(found, key=natural_order)


def is_image_file(path: Path) -> bool:
    """Whether the name is that of an image file."""
    return path.suffix.lower() in _IMAGE_SUFFIXES or is_array_file(path)


def is_litter(name: str) -> bool:
    """Whether a name is hidden, or one that an operating system leaves behind."""
    is_hidden = name.startswith(".") and not name.startswith("..")  # "..png" shows a full stop.
    return is_hidden or name in ("__MACOSX", "@eaDir")


def natural_order(path: Path) -> str:
    """A sort key that puts `2.png` before `10.png`."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path)) + "\0" + str(path)


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := find_image_files(path):
        return files
    raise InputError(f"There are no images in {path}.")


def _as_stack(array: Array, image_shape: Sequence[int] | None) -> Array:
    if array.dtype == object:
        array = array.astype(np.float64)
    check_dtype(array)
    if array.ndim == 2 and image_shape is not None:
        image_shape = [array.shape[1] // -np.prod(image_shape) if n < 0 else n for n in image_shape]
        if array.shape[1] != np.prod(image_shape):
            raise InputError(
                f"Rows of {array.shape[1]} values are not images of shape {tuple(image_shape)}."
            )
        return array.reshape(len(array), *image_shape)
    if array.ndim not in (3, 4):
        raise InputError(
            f"Expected images of shape (n, h, w), got shape {array.shape}. Reshape your data: "
            "pass one image as [image], and give image_shape for flattened images."
        )
    # No glyph is three pixels wide, and none has dozens of channels.
    if array.ndim == 3 and array.shape[2] in (3, 4) and min(array.shape[:2]) > 4 * array.shape[2]:
        raise InputError(f"Shape {array.shape} is one colour image. Pass it as [image].")
    if array.ndim == 4 and array.shape[1] in (1, 3, 4) and min(array.shape[2:]) > 4:
        raise InputError(
            f"Shape {array.shape} has its channels first. Pass images.transpose(0, 2, 3, 1)."
        )
    if 0 in array.shape[1:]:
        raise InputError(f"Images of shape {array.shape[1:]} have no pixels.")
    return array
