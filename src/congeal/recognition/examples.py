"""The labelled glyphs that a recogniser keeps. Everything else is derived from them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images import ImageSet
from congeal.operators.normalising import Normalised, normalise
from congeal.operators.normalising_kernels import SIZE


class Rows:
    """A dataclass whose fields all have one row for each glyph."""

    def _columns(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self._columns()[0])

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in self._columns()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One record from several, in order."""
        return cls(
            *(
                column[0].join(column) if isinstance(column[0], Rows) else np.concatenate(column)
                for column in zip(*(part._columns() for part in parts), strict=True)
            )
        )


@dataclass(frozen=True)
class Sizes(Rows):
    """What normalising took out, and may still be evidence. See `Normalised` and `ImageSet`."""

    extent: Array
    height: Array
    pen: Array
    placement: Array

    @classmethod
    def of(cls, glyphs: Normalised, images: ImageSet) -> "Sizes":
        placement = np.full((len(glyphs), 2), np.nan, np.float32)
        if images.placement is not None:
            placement[:] = images.placement
        return cls(glyphs.extent, glyphs.height, glyphs.pen, placement)


@dataclass(frozen=True)
class Examples(Rows):
    """Normalised examples: uint8 frames (n, 32, 32), moments (n, 5), sizes, labels and names."""

    frames: Array
    moments: Array
    sizes: Sizes
    labels: Array
    names: Array

    @classmethod
    def read(cls, images: ImageSet, labels: Array, n_jobs: int | None) -> "Examples":
        """Normalise examples, refusing any that is unreadable or has no mark on it."""
        glyphs = normalise(images, n_jobs=n_jobs, task="Reading examples")
        if ((glyphs.light_ink > 0) != (glyphs.light_ink + glyphs.common_lean > 0)).any():
            glyphs = normalise(images, lean=glyphs.common_lean, n_jobs=n_jobs)
        names = np.array(images.names)
        for index in np.flatnonzero(~glyphs.has_ink)[:1]:
            reason = glyphs.problem[index] or "it is blank, with no mark that stands out"
            raise InputError(f"Cannot use example {names[index]} of '{labels[index]}': {reason}.")
        return cls(to_bytes(glyphs.images), glyphs.moments, Sizes.of(glyphs, images), labels, names)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Examples.__init__(self, **state)
        count = len(self.frames)
        shapes = [column.shape for column in (self.frames, self.moments, self.labels, self.names)]
        shapes += [column.shape for column in self.sizes._columns()]
        expected = [(SIZE, SIZE), (5,), (), (), (2,), (), (), (2,)]
        is_whole = count > 0 and shapes == [(count, *shape) for shape in expected]
        if not is_whole or self.frames.dtype != np.uint8 or not (self.moments[:, 2:4] > 0).all():
            raise ValueError("its examples are inconsistent")


def to_bytes(frames: Array) -> Array:
    """Frames of 0..1 as uint8."""
    return (frames * 255 + 0.5).astype(np.uint8)


def to_ink(frames: Array) -> Array:
    """uint8 frames as float32 from 0 to 1."""
    return frames * np.float32(1 / 255)
