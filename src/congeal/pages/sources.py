"""Pages from picture files, TIFF stacks, PDF files and arrays."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

from congeal.arrays import Array
from congeal.errors import InputError, import_extra
from congeal.images import ImageSet, as_image, as_images, find_image_files
from congeal.images.collection import is_litter, natural_order
from congeal.images.pixels import check_size
from congeal.images.sources import BrokenFile, Source, describe, open_file
from congeal.wording import counted

PDF_DPI = 300
MAX_PDF_PAGES = 100_000
_POINTS_PER_INCH = 72
_PDFIUM = Lock()  # The library may be entered by one thread at a time.


@dataclass(frozen=True, slots=True)
class PdfFile:
    """A PDF file, one image a page."""

    name: str
    path: Path
    pages: int

    def __len__(self) -> int:
        return self.pages

    def read(self, positions: Sequence[int]) -> Iterator[Array]:
        return (self._render(position) for position in positions)

    def _render(self, position: int) -> Array:
        pdfium = import_extra("pypdfium2", "pdf")
        scale = PDF_DPI / _POINTS_PER_INCH
        with _PDFIUM, closing(pdfium.PdfDocument(self.path)) as document:
            page = document[position]
            check_size(round(page.get_height() * scale), round(page.get_width() * scale))
            with closing(page.render(scale=scale, grayscale=True)) as bitmap:
                return bitmap.to_numpy().copy()


def as_pages(pages: Any) -> ImageSet:
    """Accept what `as_images` does, and PDF files, and a lone grey page as a 2-D array."""
    if isinstance(pages, ImageSet):
        return pages
    shape = tuple(getattr(pages, "shape", []))
    is_one_array = len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)
    if is_one_array or isinstance(pages, str | os.PathLike) or hasattr(pages, "getpixel"):
        pages = [pages]
    sources: list[Source] = []
    for page in pages:
        if isinstance(page, str | os.PathLike):
            sources += map(_open, _page_files(Path(page)))
        else:
            sources += as_images([page]).sources
    return ImageSet.from_sources(sources)


def as_page(page: Any, index: int | None = None) -> Array:
    """One checked page. `index`, from 0, chooses it where a file holds several."""
    if not isinstance(page, str | os.PathLike):
        return as_image(page)
    pages = as_pages(page)
    if (index is None and len(pages) > 1) or not 0 <= (index or 0) < len(pages):
        raise InputError(
            f"{page} holds {counted(len(pages), 'page')}; choose index=0 to {len(pages) - 1}."
        )
    return next(iter(pages.select([index or 0])))


def _page_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    documents = [
        file
        for file in path.rglob("*.[pP][dD][fF]")
        if not any(map(is_litter, file.relative_to(path).parts))
    ]
    if files := sorted(find_image_files(path) + documents, key=natural_order):
        return files
    raise InputError(f"There are no images or PDF files in {path}.")


def _open(path: Path) -> Source:
    if path.suffix.lower() != ".pdf":
        return open_file(path)
    pdfium = import_extra("pypdfium2", "pdf")
    try:
        path.stat()  # pdfium's own error for a missing file gives no reason.
        with _PDFIUM, closing(pdfium.PdfDocument(path)) as document:
            pages = len(document)
    except (pdfium.PdfiumError, OSError) as error:
        return BrokenFile(str(path), describe(error).rstrip("."))
    if pages > MAX_PDF_PAGES:
        return BrokenFile(str(path), f"the PDF has {pages:,} pages; the limit is {MAX_PDF_PAGES:,}")
    return PdfFile(str(path), path.absolute(), pages)
