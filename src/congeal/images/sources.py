"""Where images come from. Each source has a name, a length, and reads images by position."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images.array_files import is_array_file, read_stack
from congeal.images.pictures import TIFF_SUFFIXES, index_tiff, read_picture, read_tiff_pages


class Source(Protocol):
    """A file or an array that holds one image or more."""

    @property
    def name(self) -> str: ...

    def __len__(self) -> int: ...

    def read(self, positions: Sequence[int]) -> Iterable[Any]: ...


@dataclass(frozen=True, slots=True)
class InMemory:
    """A stack, or a list of images of any sizes."""

    name: str
    images: Array | Sequence[Any]

    def __len__(self) -> int:
        return len(self.images)

    def read(self, positions: Sequence[int]) -> Iterator[Any]:
        return (self.images[position] for position in positions)


@dataclass(frozen=True, slots=True)
class PictureFile:
    """A file with one picture, not opened until it is read."""

    name: str
    enough: int | None = None

    def __len__(self) -> int:
        return 1

    def read(self, positions: Sequence[int]) -> Iterator[Array]:
        return (read_picture(self.name, self.enough) for _ in positions)


@dataclass(frozen=True, slots=True)
class TiffFile:
    """A TIFF file, one image a page."""

    name: str
    offsets: Sequence[int]

    def __len__(self) -> int:
        return len(self.offsets)

    def read(self, positions: Sequence[int]) -> Iterator[Array]:
        return read_tiff_pages(Path(self.name), positions, self.offsets)


@dataclass(frozen=True, slots=True)
class BrokenFile:
    """A file that could not be opened. It keeps its place, so that it gets its own row."""

    name: str
    reason: str

    def __len__(self) -> int:
        return 1

    def read(self, positions: Sequence[int]) -> Iterator[Array]:
        raise InputError(self.reason)


def open_file(path: Path) -> Source:
    """The source for a file of any supported kind."""
    try:
        if is_array_file(path):
            return InMemory(str(path), read_stack(path))
        if path.suffix.lower() in TIFF_SUFFIXES:
            pages = index_tiff(path)
            if isinstance(pages, list):
                return TiffFile(str(path), pages)
            return InMemory(str(path), pages)
    except Exception as error:  # Decoders raise errors of many kinds on damaged files.
        return BrokenFile(str(path), describe(error))
    return PictureFile(str(path))


def describe(error: Exception) -> str:
    """Why a file could not be read, in a few words."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
