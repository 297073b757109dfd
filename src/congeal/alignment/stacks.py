"""Images and their masks, visited a few at a time, whether in files, memory or a Dask array."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from congeal.arrays import Array
from congeal.distributed import as_row_blocks, is_dask_array, reduce_rows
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
        if is_dask_array(images):
            self._images = as_row_blocks(images)
            if np.isnan(images.shape[0]):
                self._images = self._images.copy().compute_chunk_sizes()
        else:
            self._images = as_images(images, image_shape)
        if len(self) == 0:
            raise InputError("There are no images to align.")
        if mask is not None and np.ndim(mask[0] if np.iterable(mask) and len(mask) else 0) == 1:
            mask = np.broadcast_to(mask, (len(self), *np.shape(mask)))
        if mask is not None and (not np.iterable(mask) or len(mask) != len(self)):
            raise InputError(f"Give one (h, w) mask, or one for each of the {len(self)} images.")
        self._masks = mask

    def __len__(self) -> int:
        return len(self._images)

    def take(self, rows: Array) -> Batch:
        """The images of some rows, given in rising order."""
        masks = None if self._masks is None else [self._masks[row] for row in rows]
        if isinstance(self._images, ImageSet):
            return Batch(self._images.select(rows), rows, masks)
        return Batch(as_images(self._images[rows].compute(), self._image_shape), rows, masks)

    def summarise(
        self,
        function: Callable[[Batch], Summary],
        merge: Callable[[Summary, Summary], Summary],
        size: int,
        n_jobs: int | None,
        task: str,
    ) -> Summary:
        """Call `function` on batches of at most `size` images, and merge the results in order."""
        rows = np.arange(len(self))
        if not isinstance(self._images, ImageSet):
            each_block = partial(_summarise_block, function, merge, size, self._image_shape)
            masks = [] if self._masks is None else [self._masks]
            return reduce_rows(each_block, merge, self._images, rows, *masks)
        chunks = chunk_slices(len(self), size)
        batches = (self.take(rows[chunk]) for chunk in chunks)

        def summaries() -> Iterator[Summary]:
            results = map_anywhere(function, batches, n_jobs if len(chunks) > 1 else 1)
            for chunk, summary in zip(chunks, results, strict=True):
                report_progress(task, chunk.stop, len(self))
                yield summary

        return reduce(merge, summaries())

    def map_images(
        self, function: Callable[[Batch], list[Array]], size: int, n_jobs: int | None
    ) -> Any:
        """New images, one for each: an array if they are alike, and lazy for a Dask array."""
        if not isinstance(self._images, ImageSet):
            example = function(self.take(np.arange(1)))[0]
            each_block = partial(_summarise_block, function, operator.iadd, size, self._image_shape)
            starts = np.cumsum((0, *self._images.chunks[0]))

            def map_block(block: Array, block_id: tuple[int, ...]) -> Array:
                rows = starts[block_id[0]] + np.arange(len(block))
                return np.reshape(
                    each_block(block, rows) if len(rows) else [], (-1, *example.shape)
                )

            inner = range(1, self._images.ndim)
            return self._images.map_blocks(
                map_block,
                chunks=(self._images.chunks[0], *example.shape),
                drop_axis=inner,
                new_axis=range(1, example.ndim + 1),
                meta=example[None][:0],
            )
        images = self.summarise(function, operator.iadd, size, n_jobs, "Warping")
        are_alike = len({(image.shape, image.dtype) for image in images}) == 1
        return np.stack(images) if are_alike else images


def _summarise_block(
    function: Callable[[Batch], Summary],
    merge: Callable[[Summary, Summary], Summary],
    size: int,
    image_shape: Sequence[int] | None,
    images: Array,
    rows: Array,
    masks: Any = None,
) -> Summary:
    block = Batch(as_images(images, image_shape), rows, masks)
    return reduce(merge, (function(block.select(part)) for part in chunk_slices(len(rows), size)))
