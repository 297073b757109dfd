"""The pages that glyphs were cut from."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError, MissingExtraError
from congeal.pages.paper import grey_bytes
from congeal.pages.sources import as_page

_WIDTH, _HEIGHT = 16, 3.6  # Of the view round a glyph, in heights of the usual glyph.
_MARK = np.array([1.0, 0.85, 0.35])


def original_page(name: str) -> Array | None:
    """The grey page that a table names, as `file` or `file#position`; None if it has gone."""
    numbered = None if Path(name).is_file() else re.fullmatch(r"(.+)#([0-9]+)", name)
    path, index = (Path(numbered[1]), int(numbered[2])) if numbered else (Path(name), None)
    try:
        return _read(path.absolute(), index, path.stat().st_mtime_ns)
    except (InputError, MissingExtraError, OSError):
        return None


@lru_cache(maxsize=3)
def _read(path: Path, index: int | None, _changed: int) -> Array:
    return grey_bytes(as_page(path, index))


def surroundings(page: Array, box: Array, usual_height: float) -> Array:
    """The part of a page round a box, in colour, with the box marked as if by a highlighter."""
    centre = box[:2] + box[2:] // 2
    size = np.maximum(np.rint(np.multiply((_WIDTH, _HEIGHT), usual_height)), box[2:] + 8).astype(int)
    left, top = np.clip(centre - size // 2, 0, np.maximum(np.subtract(page.shape[::-1], size), 0))
    grey = page[top : top + size[1], left : left + size[0]].astype(np.float32)
    grey = (grey - grey.min()) * (255 / max(np.ptp(grey), 1))
    view = np.dstack([grey if np.median(grey) > 110 else 255 - grey] * 3)
    x, y = np.maximum(box[:2] - (left, top) - 2, 0)
    view[y : y + box[3] + 4, x : x + box[2] + 4] *= _MARK
    return view.astype(np.uint8)
