"""The aligned frame: its size, its pyramid levels, and where an image of any size sits in it."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from congeal.arrays import Array
from congeal.errors import InputError

MAX_CHANNELS = 4
MIN_SIDE = 4
_COARSEST_SIDE = 24
_MAX_WORKING_PIXELS = 1_500_000  # Larger images are halved until they are under this.
_MAX_INK_PIXELS = 256 * 256
_LEAST_SHARED_PIXELS = 1 << 19  # On less, threads lose more time than they save.


@dataclass(frozen=True)
class Frame:
    """The pixel grid that images are aligned to.

    Level k of a pyramid keeps every 2^k-th pixel. Warps are in the frame's own coordinates: from
    its centre, in units of its side.
    """

    height: int
    width: int
    channels: int
    resizes: bool  # Whether images of another size are scaled to fit, or only centred.

    def __post_init__(self) -> None:
        if min(self.height, self.width) < MIN_SIDE:
            raise InputError(
                f"Images of {self.width} x {self.height} pixels are too small to align."
            )
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise InputError(f"A frame has from 1 to {MAX_CHANNELS} channels.")

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Frame.__init__(self, **state)

    @property
    def side(self) -> float:
        """The side of a square of the same area, in pixels."""
        return math.sqrt(self.height * self.width)

    @property
    def centre(self) -> Array:
        """As (x, y), in pixels."""
        return np.array([self.width - 1, self.height - 1]) / 2

    @cached_property
    def levels(self) -> range:
        """The levels that are worked on, finest first."""
        finest = coarsest = self._first_level_within(_MAX_WORKING_PIXELS)
        while self.side / 2**coarsest > _COARSEST_SIDE and min(self.shape(coarsest)) > 8:
            coarsest += 1
        return range(finest, coarsest + 1)

    @property
    def ink_level(self) -> int:
        """The level at which entropy is measured."""
        return self._first_level_within(_MAX_INK_PIXELS)

    def images_a_task(self, count: int) -> int:
        """How many of `count` images to hand to a thread: enough work, in even shares."""
        pixels = self.height * self.width
        if count * pixels <= _LEAST_SHARED_PIXELS:
            return max(1, count)
        most = max(1, min(256, _LEAST_SHARED_PIXELS // 2 // pixels))
        return math.ceil(count / (2 * math.ceil(count / (2 * most))))

    def shape(self, level: int = 0) -> tuple[int, int]:
        """The height and width of a level."""
        return -(-self.height >> level), -(-self.width >> level)

    def points(self, level: int, pixels: Array | None = None) -> Array:
        """Where a level's pixels lie, all or those of the given flat indices: float32 (2, n)."""
        height, width = self.shape(level)
        rows, columns = np.divmod(np.arange(height * width) if pixels is None else pixels, width)
        points = (np.stack([columns, rows]) * 2**level - self.centre[:, None]) / self.side
        return points.astype(np.float32)

    def view(self, level: int, margin: float) -> Array:
        """What the sampler must know of a level, to use pixels `margin` inside its edge."""
        return np.array([*np.r_[self.side, self.centre] / 2**level, margin], np.float32)

    def to_pixels(self, matrices: Array) -> Array:
        """Warps in the frame's coordinates, (..., 3, 3), as matrices on its pixels."""
        result = matrices.copy()
        result[..., :2, 2] *= self.side
        result[..., 2, :2] /= self.side
        result[..., 2] -= result[..., :2] @ self.centre
        result[..., :2, :] += self.centre[:, None] * result[..., 2:, :]
        return result

    def placement(self, shapes: ArrayLike) -> Array:
        """From the frame's pixels to those of images of (..., 2) heights and widths, unmoved."""
        sizes = np.asarray(shapes)[..., ::-1]
        scale = np.sqrt(sizes.prod(axis=-1, keepdims=True)) / self.side if self.resizes else 1
        matrices = np.tile(np.eye(3), (*sizes.shape[:-1], 1, 1))
        matrices[..., [0, 1], [0, 1]] = scale
        matrices[..., :2, 2] = (sizes - 1) / 2 - scale * self.centre
        return matrices

    def _first_level_within(self, pixels: int) -> int:
        level = 0
        while math.prod(self.shape(level)) > pixels and min(self.shape(level)) > 8:
            level += 1
        return level
