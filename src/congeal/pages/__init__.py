"""Pages to glyphs in reading order, and symbol search."""

from congeal.pages.glyphs import Glyphs
from congeal.pages.segmentation import segment
from congeal.pages.sources import as_pages

__all__ = ["Glyphs", "as_pages", "segment"]
