"""Decode picture files: upright, at full bit depth, grey or RGB."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images.pixels import MAX_PIXELS, check_size, without_alpha

MAX_PAGES = 1_000_000
TIFF_SUFFIXES = {".tif", ".tiff"}
PICTURE_SUFFIXES = TIFF_SUFFIXES | {
    *(".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp"),
    *(".pnm", ".pbm", ".pgm", ".ppm"),
}
# Named, because some of Pillow's other readers start outside programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")


def read_picture(path: Path, page: int = 0) -> Array:
    """One page of a picture file."""
    try:
        picture = Image.open(path, formats=_FORMATS)
    except Image.UnidentifiedImageError:
        raise InputError("not a PNG, JPEG, TIFF, BMP, GIF, WebP or PNM image") from None
    except Image.DecompressionBombError:
        raise InputError(f"the image is too large; the limit is {MAX_PIXELS:,} pixels") from None
    with picture:
        if page:
            picture.seek(page)
        check_size(picture.height, picture.width)
        if picture.format == "PNG" and picture.mode != "I;16" and ";16" in str(picture.tile):
            return _read_deep_colour_png(path)
        return picture_pixels(picture)


def picture_pixels(picture: Image.Image) -> Array:
    """A Pillow image as it is displayed."""
    if picture.getexif().get(0x0112, 1) != 1:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        pixels = np.asarray(picture)
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    grey = picture.mode in ("1", "L", "LA")
    mode = ("L" if grey else "RGB") + ("A" if picture.has_transparency_data else "")
    return without_alpha(np.asarray(picture if picture.mode == mode else picture.convert(mode)))


def _read_deep_colour_png(path: Path) -> Array:
    import cv2  # Pillow keeps only the top 8 bits of 16-bit colour.

    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise InputError("the PNG data is damaged")
    return without_alpha(pixels[..., [2, 1, 0, 3][: pixels.shape[2]]])


def count_tiff_pages(path: Path) -> int:
    """How many pages a TIFF file has."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        count = len(tiff.pages)
    if not 0 < count <= MAX_PAGES:
        raise InputError(f"the TIFF has {count:,} pages; the limits are 1 and {MAX_PAGES:,}")
    return count


def read_tiff_pages(path: Path, pages: Sequence[int]) -> Iterator[Array]:
    """Pages of a TIFF file, opened once.

    tifffile keeps every sample type; Pillow has the fax, LZW and JPEG codecs and the colour models.
    """
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        for index in map(int, pages):
            page = tiff.pages[index]
            check_size(page.imagelength, page.imagewidth * max(1, page.samplesperpixel // 4))
            is_plain = (
                page.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
                and page.compression in tifffile.TIFF.DECOMPRESSORS
                and page.bitspersample in (8, 16, 32, 64)
                and page.tags.valueof("Orientation", 1) == 1
            )
            if not is_plain:
                yield read_picture(path, index)
                continue
            pixels = page.asarray()
            yield without_alpha(np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels)
