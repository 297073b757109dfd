"""The crops of the glyphs that `congeal read` found, one for each row of `glyphs.csv`.

The file is an `.npz` archive with three arrays a page, so that it is written and read a page at a
time: `pixels_N`, the crops end to end; `shapes_N`, (n, 2); and `placement_N`, (n, 2).
"""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files.output import replacing
from congeal.images import ImageSet
from congeal.pages import Glyphs

_ARRAYS = ("pixels", "shapes", "placement")


@contextmanager
def writing_glyphs(path: Path) -> Iterator[Callable[[Glyphs], None]]:
    """Yield a function that adds a page's glyphs. `path` is replaced when the block succeeds."""
    with (
        replacing(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):

        def add(glyphs: Glyphs) -> None:
            page = len(archive.filelist) // len(_ARRAYS)
            pixels = np.concatenate([np.empty(0, np.uint8), *(i.ravel() for i in glyphs.images)])
            shapes = np.array([image.shape for image in glyphs.images], np.int32).reshape(-1, 2)
            for name, array in zip(_ARRAYS, (pixels, shapes, glyphs.placement), strict=True):
                with archive.open(f"{name}_{page}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

        yield add


def read_glyphs(path: Path) -> ImageSet:
    """The crops, with their placement. A page's pixels are loaded when they are asked for."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as arrays:
                pages = range(len(arrays) // len(_ARRAYS))
                sources = [_PageCrops(path, page, arrays[f"shapes_{page}"]) for page in pages]
                placement = [np.empty((0, 2)), *(arrays[f"placement_{page}"] for page in pages)]
                return ImageSet.from_sources(sources, np.concatenate(placement))
        except (KeyError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is damaged or was not written by congeal read.") from error


@dataclass(frozen=True)
class _PageCrops:
    path: Path
    page: int
    shapes: Array

    @property
    def name(self) -> str:
        return f"{self.path}:{self.page}"

    def __len__(self) -> int:
        return len(self.shapes)

    def read(self, positions: Sequence[int]) -> Iterator[Array]:
        with np.load(self.path) as arrays:
            pixels = arrays[f"pixels_{self.page}"]
        ends = np.r_[0, self.shapes.prod(axis=1).cumsum()]
        return (pixels[ends[k] : ends[k + 1]].reshape(self.shapes[k]) for k in positions)
