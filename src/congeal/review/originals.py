"""The pages that glyphs were cut from."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError, MissingExtraError
from congeal.pages.paper import grey_bytes
from congeal.pages.sources import as_page

_WIDTH, _HEIGHT = 14, 3.2  # Of the view round a glyph, in heights of the usual glyph.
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


def window_round(box: Array, usual_height: float) -> Array:
    """The x, y, width and height of the part of a page to show with a glyph."""
    size = np.rint(np.multiply((_WIDTH, _HEIGHT), usual_height)).astype(int)
    size = np.maximum(size, box[2:] + 8)
    return np.r_[np.maximum(box[:2] + box[2:] // 2 - size // 2, 0), size]


def marked_view(page: Array, window: Array, box: Array) -> Array:
    """A window on a page, in colour, with the box marked as if by a highlighter."""
    left, top, width, height = window
    grey = page[top : top + height, left : left + width].astype(np.float32)
    darkest, paper, lightest = np.quantile(grey, [0, 0.5, 1])
    ink = darkest if paper - darkest > lightest - paper else lightest
    view = np.dstack([np.clip(280 * (grey - ink) / (paper - ink + 0.5) - 15, 0, 255)] * 3)
    x, y = np.maximum(box[:2] - (left, top) - 3, 0)
    view[y : y + box[3] + 6, x : x + box[2] + 6] *= _MARK
    return view.astype(np.uint8)
