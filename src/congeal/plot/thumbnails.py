"""Small, uniform pictures of glyphs, and sheets of them."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images import ImageSet, to_grey

SHEET_COLUMNS = 64


def thumbnail(image: Array, size: int) -> Array:
    """A (size, size) uint8 picture, dark on light, with the image's proportions."""
    grey = to_grey(image)
    span = np.ptp(grey)
    grey = (grey - grey.min()) * (255 / span) if span else np.full_like(grey, 255)
    if np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]).mean() < 128:
        grey = 255 - grey
    height, width = np.maximum(np.rint(np.multiply(grey.shape, size / max(grey.shape))), 1)
    picture = Image.fromarray(grey.astype(np.uint8)).resize((int(width), int(height)))
    cell = Image.new("L", (size, size), 255)
    cell.paste(picture, ((size - picture.width) // 2, (size - picture.height) // 2))
    return np.asarray(cell)


def thumbnails(images: ImageSet, size: int) -> list[Array]:
    """A thumbnail of each image; white for an unreadable one."""
    return [
        thumbnail(np.zeros((1, 1)) if isinstance(image, InputError) else image, size)
        for image in images.read_each(8 * size)
    ]


def sprite_sheet(cells: Sequence[Array], size: int) -> Array:
    """Thumbnails in rows of `SHEET_COLUMNS`, cut to 16 greys so that the PNG is small."""
    rows = max(1, -(-len(cells) // SHEET_COLUMNS))
    sheet = np.full((rows * SHEET_COLUMNS, size, size), 255, np.uint8)
    sheet[: len(cells)] = np.reshape(cells, (-1, size, size)) // 16 * 17
    return sheet.reshape(rows, SHEET_COLUMNS, size, size).swapaxes(1, 2).reshape(rows * size, -1)
