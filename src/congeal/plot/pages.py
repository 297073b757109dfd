"""Pages with boxes and labels drawn over them."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files.pages import PageOutcome
from congeal.images import ImageSet
from congeal.pages import Glyphs, Hits, Reading
from congeal.pages.paper import grey_bytes, rough_paper, sample
from congeal.pages.visiting import map_pages

# Blue, orange and red come first: accepted, doubtful and unknown.
_COLOURS = np.array(
    [(0, 90, 200), (225, 120, 0), (210, 20, 50), (0, 135, 90), (150, 50, 190), (0, 140, 160)]
)
_COLOUR_BY_STATUS = {"accepted": 0, "doubtful": 1}
_GREYS, _SHADES = 32, 8
_LONGEST_LABEL = 24


def page_overlay(page: Array, found: Glyphs | Reading | Hits) -> Image.Image:
    """The page, faded, with a box round each thing that `segment`, `read` or `find` found on it.

    A reading is blue where accepted, orange where doubtful and red where unknown. Hits take a
    colour for each label, and unlabelled glyphs one for each line.
    """
    if isinstance(found, Glyphs):
        return _draw(page, found.boxes, found.line, [""] * len(found))
    if isinstance(found, Hits):
        names, kinds = np.unique(found.label, return_inverse=True)
        return _draw(page, found.boxes, kinds, found.label if len(names) > 1 else [""] * len(found))
    colours = np.array([_COLOUR_BY_STATUS.get(status, 2) for status in found.status], int)
    labels = np.where(found.status == "unknown", "?", found.label.astype(str))
    return _draw(page, found.glyphs.boxes, colours, labels, _baselines(found.glyphs))


def _baselines(glyphs: Glyphs) -> Array:
    """The y of the line under each glyph, so that labels stay in a row below descenders too."""
    (top, bottom), (_, y, _, height) = glyphs.placement.T, glyphs.boxes.T
    return y + height + np.nan_to_num(bottom * height / (top - bottom)).round().astype(int)


def examine_pages(
    pages: ImageSet, work: Callable[[Array], Reading | Hits], n_jobs: int | None
) -> Iterator[tuple[str, PageOutcome]]:
    """Do `work` on each page, and draw the result while the page is still in memory."""
    for name, result in map_pages(partial(_examine, work), pages, n_jobs):
        yield name, PageOutcome(problem=str(result)) if isinstance(result, InputError) else result


def _examine(work: Callable[[Array], Reading | Hits], page: Array) -> PageOutcome:
    found = work(page)
    file = io.BytesIO()
    page_overlay(page, found).save(file, "png", compress_level=1)
    return PageOutcome(found, file.getvalue())


def _draw(
    page: Array,
    boxes: Array,
    colours: Array,
    labels: Sequence[str] | Array,
    label_tops: Array | None = None,
) -> Image.Image:
    """A palette image, which is written several times faster than a full-colour one."""
    grey = grey_bytes(page)
    canvas = cv2.absdiff(grey, rough_paper(grey)) // (256 // _GREYS)
    depth = max(np.quantile(sample(canvas), 0.998), 4)
    usual = np.median(boxes[:, 3]) if len(boxes) else 0
    pen, size = 1 + int(usual > 40) + int(usual > 120), int(np.clip(0.65 * usual, 10, 40))
    first = _GREYS + colours % len(_COLOURS) * _SHADES
    for (x, y, width, height), shade in zip(boxes.tolist(), first.tolist(), strict=True):
        corners = (x - pen, y - pen), (x + width + pen - 1, y + height + pen - 1)
        cv2.rectangle(canvas, *corners, shade + _SHADES - 1, pen)
    if label_tops is None:
        label_tops = boxes[:, 1] + boxes[:, 3]
    places = np.column_stack([boxes[:, 0] + boxes[:, 2] // 2, label_tops + pen + 1, first])
    for (x, y, shade), label in zip(places.tolist(), labels, strict=True):
        stamp = _stamp(str(label), size)
        top = max(0, min(y, len(canvas) - len(stamp)))
        left = max(0, x - stamp.shape[1] // 2)
        area = canvas[top : top + len(stamp), left : left + stamp.shape[1]]
        stamp = stamp[: len(area), : area.shape[1]]
        np.copyto(area, stamp + np.uint8(shade), where=stamp > 0)
    # The paper is shown white, whatever its tone, and the ink mid-grey.
    greys = np.repeat(255 - 150 * np.minimum(np.arange(_GREYS) / depth, 1) ** 1.3, 3)
    tints = 255 + (_COLOURS[:, None] - 255) * np.linspace(0, 1, _SHADES)[:, None]
    picture = Image.fromarray(canvas)
    picture.putpalette(np.r_[greys, tints.ravel()].astype(np.uint8).tobytes())
    return picture


@lru_cache(maxsize=1024)
def _stamp(label: str, size: int) -> Array:
    """A label's coverage, from 0 to the deepest shade."""
    import matplotlib

    label = " ".join(label.split())[:_LONGEST_LABEL]
    font = ImageFont.truetype(
        Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans-Bold.ttf"), size
    )
    picture = Image.new("L", (int(font.getlength(label)) + 2, int(1.1 * size)))
    ImageDraw.Draw(picture).text((1, -size // 8), label, 255, font)
    return np.asarray(picture) // (256 // _SHADES)
