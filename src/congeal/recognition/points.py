"""Read a collection in chunks, and reduce its descriptors to the points of a graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from congeal.arrays import Array
from congeal.images import ImageSet
from congeal.linear import PCA
from congeal.parallel import chunk_slices, map_anywhere, report_progress

Record = TypeVar("Record")

CHUNK = 128
DIMENSIONS = 128
_SAMPLE_CHUNKS = 24  # These, taken from all over a collection, choose its principal axes.


@dataclass(frozen=True)
class Projection:
    """The leading principal axes of a sample of descriptors, in which neighbours are sought."""

    axes: Array | None
    scale: Array | None = None

    @classmethod
    def fit(cls, sample: Array, scale: Array | None = None) -> "Projection":
        """Fit to columns times `scale`. A small sample means that descriptors can be kept whole."""
        if len(sample) < 8 * DIMENSIONS or sample.shape[1] <= DIMENSIONS:
            return cls(None, scale)
        factors = 1 if scale is None else scale
        axes = PCA(DIMENSIONS).fit(sample * factors).components_ * factors
        return cls(np.ascontiguousarray(axes.T, np.float32))

    def __call__(self, descriptors: Array) -> Array:
        descriptors = descriptors.astype(np.float32, copy=False)
        if self.axes is not None:
            return descriptors @ self.axes
        return descriptors if self.scale is None else descriptors * self.scale


def read_points(
    read: Callable[[ImageSet], tuple[Record, Array]],
    images: ImageSet,
    scale: Array | None,
    n_jobs: int | None,
    task: str,
) -> tuple[list[Record], Array, Projection]:
    """Each chunk's record, every image's point, and the projection that made the points.

    `read` gives a record and descriptors for a chunk. Descriptors are reduced as they come, since a
    million whole ones would fill memory.
    """
    chunks = chunk_slices(len(images), CHUNK) or [slice(0, 0)]
    stride = -(-len(chunks) // _SAMPLE_CHUNKS)
    order = sorted(range(len(chunks)), key=lambda number: number % stride > 0)
    sampled = len(chunks[::stride])
    outputs = map_anywhere(read, (images.select(chunks[number]) for number in order), n_jobs)
    records, waiting = {}, []
    for done, (number, output) in enumerate(zip(order, outputs, strict=True), 1):
        records[number], descriptors = output
        waiting.append((chunks[number], descriptors))
        if done == sampled:
            project = Projection.fit(np.concatenate([rows for _, rows in waiting]), scale)
            points = np.empty((len(images), project(descriptors).shape[1]), np.float32)
        while done >= sampled and waiting:
            rows, descriptors = waiting.pop()
            points[rows] = project(descriptors)
        report_progress(task, done, len(chunks))
    return [records[number] for number in sorted(records)], points, project
