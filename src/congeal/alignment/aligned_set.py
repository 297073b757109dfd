"""The result of aligning a set: a warp, a quality and a status for each image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from congeal.alignment.stacks import Batch, Stack
from congeal.arrays import Array
from congeal.errors import InputError
from congeal.geometry.motions import bends_at
from congeal.geometry.transforms import Affine, Projective
from congeal.geometry.warping import warp_image

if TYPE_CHECKING:
    import pandas as pd

_FIELD_GRID = 256  # Bends are so smooth that a larger frame can interpolate them from this.
_CHUNK_PIXELS = 1 << 18
_UNBENDING_STEPS = 40  # A bend has no inverse in closed form; each step about halves the error.


@dataclass(frozen=True)
class AlignedSet:
    """Where each image of a set lies, relative to their common frame.

    Attributes
    ----------
    transforms : Affine or Projective, (n,). From the aligned frame to each image, in pixels.
    bends : (n, 2, modes), or None unless the motion is elastic. How the frame bends along x and
        y, in pixels, before `transforms` apply; `displacement` gives the field itself.
    quality : (n,) from 0 to 1. The correlation with the mean, with outlying pixels set aside.
    status : (n,) str. "aligned"; "mismatch", if it fits far worse than the rest; "ambiguous", if
        another pose fits as well, or the pattern repeats; "uncertain", if too little holds it in
        place; "blank"; "unreadable".
    image_shapes : (n, 2). The height and width of each image.
    frame_shape : the height and width of the aligned frame.
    """

    transforms: Projective
    bends: Array | None
    quality: Array
    status: Array
    image_shapes: Array
    frame_shape: tuple[int, int]

    def __len__(self) -> int:
        return len(self.status)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def converged(self) -> Array:
        """(n,) bool: False flags an alignment not to be trusted."""
        return self.status == "aligned"

    def map_points(self, points: ArrayLike) -> Array:
        """Where (x, y) points of the aligned frame lie in each image, bends included.

        Shapes are as for `Affine.map_points`.
        """
        xy = np.asarray(points, float)
        if xy.ndim == 1:
            return self.map_points(xy[None])[:, 0]
        return self.transforms.map_points(xy + self._bending(xy))

    def map_points_back(self, points: ArrayLike) -> Array:
        """Where (x, y) points of each image lie in the aligned frame, bends included."""
        xy = np.asarray(points, float)
        if xy.ndim == 1:
            return self.map_points_back(xy[None])[:, 0]
        bent = straight = self.transforms.map_points_back(xy)
        for _ in range(0 if self.bends is None else _UNBENDING_STEPS):
            straight = straight + (bent - self._bending(straight) - straight) / 2
        return straight

    def displacement(self, index: int) -> Array:
        """How one image's warp bends each pixel of the frame: float32 (h, w, 2), as x and y."""
        if self.bends is None:
            return np.zeros((*self.frame_shape, 2), np.float32)
        field = np.moveaxis(np.tensordot(self.bends[index], self._modes, 1), 0, 2)
        return cv2.resize(field.astype(np.float32), self.frame_shape[::-1])

    def warp(self, index: int, image: Array, **options: Any) -> Array:
        """Align one image by the warp of row `index`. See `apply`."""
        matrix, shape = self.transforms.matrix[index], self.frame_shape
        field = None if self.bends is None else self.displacement(index)
        if image.shape[:2] != tuple(self.image_shapes[index]):
            zoom = np.divide(image.shape[:2], self.image_shapes[index])
            if abs(np.log(zoom[0] / zoom[1])) > 2 / self.image_shapes[index].min():
                raise InputError(
                    f"Image {index} has shape {image.shape[:2]}, which is not a scaled copy of "
                    f"the shape {tuple(self.image_shapes[index].tolist())} that was aligned."
                )
            height, width = np.maximum(np.rint(zoom * shape), 1).astype(int).tolist()
            frame_zoom = np.divide((height, width), shape)
            matrix = _resizing(zoom) @ matrix @ _resizing(1 / frame_zoom)
            shape = height, width
            if field is not None:
                field = cv2.resize(field, (width, height)) * frame_zoom[::-1].astype(np.float32)
        return warp_image(image, matrix, shape, displacement=field, **options)

    def apply(
        self,
        images: Any,
        *,
        interpolation: str = "linear",
        fill: float | str = "border",
        image_shape: Sequence[int] | None = None,
        n_jobs: int | None = None,
    ) -> Any:
        """Move each image by the warp of the same row, keeping its dtype and range.

        Parameters
        ----------
        images : the images that were aligned, other channels or label maps of them, or copies at
            another resolution, which give results at that resolution.
        interpolation : "nearest" (for label maps), "linear" or "cubic".
        fill : what lies outside an image: a value, "border" for the median of its outermost
            pixels, or "edge" to repeat them.

        Returns
        -------
        (n, h, w) or (n, h, w, channels); lazy for a Dask array; a list if the shapes or dtypes of
        the results differ. An unreadable file gives zeros.
        """
        stack = Stack(images, image_shape=image_shape)
        if len(stack) != len(self):
            raise InputError(f"There are {len(self)} warps but {len(stack)} images.")
        function = partial(self.warp_batch, interpolation=interpolation, fill=fill)
        return stack.map_images(function, self.images_a_batch, n_jobs)

    @property
    def images_a_batch(self) -> int:
        """How many images are enough to warp at a time."""
        return max(1, _CHUNK_PIXELS // math.prod(self.frame_shape))

    def warp_batch(self, batch: Batch, **options: Any) -> list[Array | InputError]:
        """Each image aligned, or the reason why one that has the status "unreadable" is so."""
        results: list[Array | InputError] = []
        for row, (image, _) in zip(batch.rows, batch.read(), strict=True):
            if isinstance(image, InputError) and self.status[row] != "unreadable":
                raise InputError(f"Cannot read image {row}: {image}.")
            results.append(
                image if isinstance(image, InputError) else self.warp(row, image, **options)
            )
        return results

    def to_frame(self) -> "pd.DataFrame":
        """One row an image: its status and quality, then its matrix, row by row."""
        import pandas as pd

        table = pd.DataFrame({"status": self.status, "quality": self.quality})
        for row in range(2 if isinstance(self.transforms, Affine) else 3):
            for column in range(3):
                table[f"m{row}{column}"] = self.transforms.matrix[:, row, column]
        return table

    @cached_property
    def _modes(self) -> Array:
        height, width = np.minimum(self.frame_shape, _FIELD_GRID)
        rows, columns = (np.indices((height, width)) + 0.5).reshape(2, -1)
        points = np.column_stack([columns / width, rows / height]) - 0.5
        return bends_at(points).reshape(-1, height, width)

    def _bending(self, points: Array) -> Array | float:
        if self.bends is None:
            return 0.0
        places = (points + 0.5) / self.frame_shape[::-1] - 0.5
        modes = bends_at(places.reshape(-1, 2)).T.reshape(*points.shape[:-1], -1)
        return modes @ self.bends.mT


def _resizing(zoom: Array) -> Array:
    """The matrix of a resize by (down, across) factors. It keeps the outer edges, not centres."""
    across, down = zoom[::-1]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
