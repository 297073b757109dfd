"""Pages to glyphs in reading order, and symbol search."""

from congeal.pages.glyphs import Glyphs
from congeal.pages.search.finding import Hits, find
from congeal.pages.segmentation import segment
from congeal.pages.sources import as_pages

__all__ = ["Glyphs", "Hits", "as_pages", "find", "segment"]
