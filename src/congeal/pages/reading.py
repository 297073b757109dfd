"""From a page and a recogniser to labelled glyphs and text."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from congeal.arrays import Array
from congeal.pages.glyphs import Glyphs, as_glyphs
from congeal.pages.recutting import recut
from congeal.pages.segmentation import cut_page
from congeal.pages.sources import as_page
from congeal.pages.spacing import number_words, table_text
from congeal.pages.ties import settle_ties

if TYPE_CHECKING:
    import pandas as pd

    from congeal.recognition import Recognizer

_ODD = 8  # A glyph that fits this many times worse than is usual on its page is not accepted.


@dataclass(frozen=True)
class Reading:
    """A page's glyphs, labelled. Every array has one entry for each glyph.

    Attributes
    ----------
    glyphs : the `Glyphs`, after touching ones were split and broken ones joined.
    word : the number of each glyph's word within its line, from 0.
    label, confidence, status, runner_up : as `Recognizer.label` gives them.
    """

    glyphs: Glyphs
    word: Array
    label: Array
    confidence: Array
    status: Array
    runner_up: Array

    def __len__(self) -> int:
        return len(self.glyphs)

    def __repr__(self) -> str:
        return f"<Reading: {len(self)} glyphs, {np.sum(self.status == 'accepted')} accepted>"

    @property
    def text(self) -> str:
        """The labels, with spaces and line ends. A glyph that has no example is U+FFFD."""
        return table_text(self.to_frame())

    def to_frame(self) -> "pd.DataFrame":
        """One row a glyph: its line, word, box, label, confidence, status and runner-up."""
        table = self.glyphs.to_frame()
        table.insert(1, "word", self.word)
        names = ("label", "confidence", "status", "runner_up")
        return table.assign(**{name: getattr(self, name) for name in names})


def read(page: Any, model: "Recognizer", index: int | None = None) -> Reading:
    """Cut a page into glyphs, label them as one collection, and find the spaces.

    Unlike `model.label(segment(page))`, this splits glyphs that touch and joins broken ones,
    where the model's examples explain the result better.

    Parameters
    ----------
    page : an array, a Pillow image, or the path of a picture or a PDF.
    model : a fitted `Recognizer`.
    index : which page, from 0, of a file that holds several.
    """
    cutouts, zoom = cut_page(as_page(page, index))
    cutouts, prices = recut(cutouts, model)
    glyphs = as_glyphs(cutouts, zoom)
    found = model.label(glyphs)
    unit = np.array([cutout.unit for cutout in cutouts]) / zoom
    word = number_words(glyphs.boxes, glyphs.line, unit, found.label)
    found = settle_ties(found, glyphs.line * len(glyphs) + word, model.examples_)
    is_odd = (found.status == "accepted") & (prices > _ODD)
    confidence = np.where(is_odd, 0.5, found.confidence)
    status = np.where(is_odd, "doubtful", found.status)
    return Reading(glyphs, word, found.label, confidence, status, found.runner_up)
