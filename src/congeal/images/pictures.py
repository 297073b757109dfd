"""Decode picture files: upright, at full bit depth, grey or RGB."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images.pixels import MAX_PIXELS, check_size, without_alpha

MAX_PAGES = 1_000_000
TIFF_SUFFIXES = {".tif", ".tiff"}
PICTURE_SUFFIXES = TIFF_SUFFIXES | {
    *(".png", ".jpg", ".jpeg", ".jfif", ".jpe", ".bmp", ".gif", ".webp"),
    *(".pnm", ".pbm", ".pgm", ".ppm"),
}
# Named, because some of Pillow's other readers start outside programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
# Width, height, bit depth, and the kind of the second chunk: "IDAT" if there is no metadata.
_PNG_START = struct.Struct(">16xIIB12x4s")
_PNG_COLOUR_TYPE = 25


def read_picture(path: str, enough: int | None = None) -> Array:
    """The picture in a file. A JPEG may come at a fraction of its size, with `enough` pixels left
    on its longer side."""
    with open(path, "rb") as file:  # noqa: PTH123  A Path costs a tenth of a small file's time.
        start = file.read(_PNG_START.size)
        if start.startswith(b"\x89PNG") and len(start) == _PNG_START.size:
            width, height, depth, next_chunk = _PNG_START.unpack(start)
            check_size(height, width)
            # Pillow keeps only 8 bits of 16-bit colour, and is three times as slow on small files.
            if depth == 16 or next_chunk == b"IDAT":
                return _decode_png(start + file.read())
    with _open(path) as picture:
        check_size(picture.height, picture.width)
        if enough and (factor := max(picture.size) // enough) > 1:
            picture.draft(None, (picture.width // factor or 1, picture.height // factor or 1))
        return picture_pixels(picture)


def _open(path: str | Path) -> ImageFile.ImageFile:
    try:
        return Image.open(path, formats=_FORMATS)
    except Image.UnidentifiedImageError:
        raise InputError("not a PNG, JPEG, TIFF, BMP, GIF, WebP or PNM image") from None
    except Image.DecompressionBombError:
        raise InputError(f"the image is too large; the limit is {MAX_PIXELS:,} pixels") from None


def picture_pixels(picture: Image.Image) -> Array:
    """A Pillow image as it is displayed."""
    if picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        pixels = np.asarray(picture)
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    grey = picture.mode in ("1", "L", "LA")
    mode = ("L" if grey else "RGB") + ("A" if picture.has_transparency_data else "")
    return without_alpha(np.asarray(picture if picture.mode == mode else picture.convert(mode)))


def _decode_png(data: bytes) -> Array:
    import cv2

    is_whole = b"IEND" in data  # libpng would print its own complaint about a file cut short.
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED) if is_whole else None
    if pixels is None:
        raise InputError("the PNG data is damaged or cut short")
    if pixels.ndim == 2:
        return pixels
    is_grey = data[_PNG_COLOUR_TYPE] == 4  # With alpha, which OpenCV widens to four channels.
    return without_alpha(pixels[..., [0, 3] if is_grey else [2, 1, 0, 3][: pixels.shape[2]]])


def index_tiff(path: Path) -> list[int] | Array:
    """Where each page of a TIFF file starts, so that no later read walks the chain of pages.

    ImageJ gives a stack of over 4 GB only one page's header. That stack is returned, mapped.
    """
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        count = len(tiff.pages)
        if not 0 < count <= MAX_PAGES:
            raise InputError(f"the TIFF has {count:,} pages; the limits are 1 and {MAX_PAGES:,}")
        if count == 1 and tiff.series[0].is_truncated:
            return tifffile.memmap(path, mode="r").reshape(-1, *tiff.pages[0].shape)
        return [page.offset for page in tiff.pages]


def read_tiff_pages(path: Path, pages: Sequence[int], offsets: Sequence[int]) -> Iterator[Array]:
    """Pages of a TIFF file, opened once.

    tifffile keeps every sample type; Pillow has the fax, LZW and JPEG codecs and the colour models.
    """
    import tifffile

    picture = None
    with tifffile.TiffFile(path) as tiff, ExitStack() as opened:
        for index in map(int, pages):
            tiff.filehandle.seek(offsets[index])
            page = tifffile.TiffPage(tiff, index)
            check_size(page.imagelength, page.imagewidth * max(1, page.samplesperpixel // 4))
            is_plain = (
                page.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
                and page.compression in tifffile.TIFF.DECOMPRESSORS
                and page.bitspersample in (8, 16, 32, 64)
                and page.tags.valueof("Orientation", 1) == 1
            )
            if not is_plain:
                picture = picture or opened.enter_context(_open(path))
                picture.seek(index)
                yield picture_pixels(picture)
                continue
            pixels = page.asarray()
            yield without_alpha(np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels)
