"""Printed glyphs with known answers, drawn in a font that comes with Matplotlib."""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
LETTERS = list("AEFGHKOQRbd69")


def letter(character, size=40, frame=64, angle=0):
    """Black on white, uint8, in the middle of a square frame."""
    picture = Image.new("L", (frame, frame), 255)
    ImageDraw.Draw(picture).text(
        (frame / 2, frame / 2), character, 0, ImageFont.truetype(FONT, size), "mm"
    )
    return np.asarray(picture.rotate(angle, Image.Resampling.BICUBIC, fillcolor=255))


def letters(characters=LETTERS, **options):
    return np.stack([letter(character, **options) for character in characters])


def tight(image):
    """The image cut to its ink, which then touches all four sides."""
    rows, columns = np.nonzero(image < 128)
    return image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)
    return path
