"""Images and their masks, visited a few at a time, whether in files, memory or a Dask array."""

import operator
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from congeal.arrays import Array
from congeal.distributed import is_dask_array, reduce_rows, with_row_count
from congeal.errors import InputError
from congeal.images import ImageSet, as_images
from congeal.parallel import chunk_slices, map_anywhere, report_progress

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Batch:
    """Some images of a stack, still unread, with their places in it and their masks."""

    images: ImageSet
    rows: Array
    masks: Sequence[Any] | None

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, which: Array | slice) -> "Batch":
        """A part of this batch."""
        places = np.arange(len(self))[which]
        masks = None if self.masks is None else [self.masks[place] for place in places]
        return Batch(self.images.select(places), self.rows[places], masks)

    def read(self) -> Iterator[tuple[Array | InputError, Array | None]]:
        """Each image, or why its file is unreadable, with a bool mask or None for no gaps."""
        for place, image in enumerate(self.images.read_each()):
            if isinstance(image, InputError):
                if not self.images.sources[self.images.origin[place, 0]].name:
                    raise InputError(f"Cannot use image {self.rows[place]}: {image}.")
                yield image, None
            elif self.masks is None:
                yield image, None
            else:
                mask = np.asarray(self.masks[place]) != 0
                if mask.shape != image.shape[:2]:
                    raise InputError(
                        f"Image {self.rows[place]} has shape {image.shape[:2]}, "
                        f"but its mask has shape {mask.shape}."
                    )
                yield image, None if mask.all() else mask


class Stack:
    """Any number of images in any accepted form, with one mask for all, one each, or none."""

    def __init__(
        self, images: Any, mask: Any = None, image_shape: Sequence[int] | None = None
    ) -> None:
        self._image_shape = image_shape
        is_lazy = is_dask_array(images)
        self._images: Any = with_row_count(images) if is_lazy else as_images(images, image_shape)
        if len(self) == 0:
            raise InputError("There are no images to align.")
        mask = with_row_count(mask) if is_dask_array(mask) else mask
        count = len(mask) if isinstance(mask, Sized) and np.iterable(mask) else 0
        is_common = count > 0 and np.ndim(mask[0]) == 1
        self._common_mask: Array | None = np.asarray(mask) if is_common else None
        self._masks: Any = None if is_common else mask
        if self._masks is not None and count != len(self):
            raise InputError(f"Give one (h, w) mask, or one for each of the {len(self)} images.")

    def __len__(self) -> int:
        return len(self._images)

    def take(self, rows: Array) -> Batch:
        """The images of some rows, given in rising order."""
        masks = self._masks
        if masks is not None:
            masks = masks[rows].compute() if is_dask_array(masks) else [masks[row] for row in rows]
        is_lazy = is_dask_array(self._images)
        images = self._images[rows].compute() if is_lazy else self._images.select(rows)
        return _batch(self._image_shape, self._common_mask, images, rows, masks)

    def each(
        self, function: Callable[[Batch], Summary], size: int, n_jobs: int | None, task: str
    ) -> Iterator[Summary]:
        """The result of `function` for each batch of at most `size` images, in order."""
        chunks = chunk_slices(len(self), size)
        batches = (self.take(np.arange(chunk.start, chunk.stop)) for chunk in chunks)
        results = map_anywhere(function, batches, n_jobs if len(chunks) > 1 else 1)
        for chunk, result in zip(chunks, results, strict=True):
            report_progress(task, chunk.stop, len(self))
            yield result

    def summarise(
        self,
        function: Callable[[Batch], Summary],
        merge: Callable[[Summary, Summary], Summary],
        size: int,
        n_jobs: int | None,
        task: str,
    ) -> Summary:
        """Merge the results of `each`. The blocks of a Dask array stay on its workers."""
        if not is_dask_array(self._images):
            return reduce(merge, self.each(function, size, n_jobs, task))
        masks = [] if self._masks is None else [self._masks]
        each_block = self._on_blocks(function, merge, size)
        return reduce_rows(each_block, merge, self._images, np.arange(len(self)), *masks)

    def map_images(
        self, function: Callable[[Batch], list[Any]], size: int, n_jobs: int | None
    ) -> Any:
        """New images, one for each: an array if they are alike, and lazy for a Dask array.

        Where `function` gives an error in place of an image, the result is zeros.
        """
        if is_dask_array(self._images):
            example = function(self.take(np.arange(1)))[0]
            starts = np.r_[0, np.cumsum(self._images.chunks[0])]
            each_block = self._on_blocks(function, operator.iadd, size)
            return self._images.map_blocks(
                partial(_map_block, each_block, starts, example[None][:0]),
                chunks=(self._images.chunks[0], *example.shape),
                drop_axis=range(1, self._images.ndim),
                new_axis=range(1, example.ndim + 1),
                meta=example[None][:0],
            )
        images = self.summarise(function, operator.iadd, size, n_jobs, "Warping")
        example = next((image for image in images if not isinstance(image, InputError)), None)
        if example is None:
            raise InputError(f"None of the images could be read: {images[0]}.")
        images = [np.zeros_like(example) if isinstance(im, InputError) else im for im in images]
        are_alike = len({(image.shape, image.dtype) for image in images}) == 1
        return np.stack(images) if are_alike else images

    def _on_blocks(
        self, function: Callable[[Batch], Summary], merge: Callable[..., Summary], size: int
    ) -> Callable[..., Summary]:
        as_batch = partial(_batch, self._image_shape, self._common_mask)
        return partial(_summarise_block, function, merge, size, as_batch)


def _batch(
    image_shape: Sequence[int] | None,
    common_mask: Array | None,
    images: Any,
    rows: Array,
    masks: Any = None,
) -> Batch:
    masks = masks if common_mask is None else [common_mask] * len(rows)
    return Batch(as_images(images, image_shape), rows, masks)


def _summarise_block(
    function: Callable[[Batch], Summary],
    merge: Callable[[Summary, Summary], Summary],
    size: int,
    as_batch: Callable[..., Batch],
    *blocks: Array,
) -> Summary:
    block = as_batch(*blocks)
    return reduce(merge, (function(block.select(part)) for part in chunk_slices(len(block), size)))


def _map_block(
    each_block: Callable[..., list[Array]],
    starts: Array,
    no_images: Array,
    block: Array,
    block_id: tuple[int, ...] = (),
) -> Array:
    rows = starts[block_id[0]] + np.arange(len(block))
    return np.stack(each_block(block, rows)) if len(rows) else no_images
