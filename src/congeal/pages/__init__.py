"""Pages to glyphs in reading order, to text, and to the places where a symbol occurs."""

from congeal.pages.glyphs import Glyphs
from congeal.pages.reading import Reading, read
from congeal.pages.search.finding import find
from congeal.pages.search.hits import Hits
from congeal.pages.segmentation import segment
from congeal.pages.sources import as_pages
from congeal.pages.spacing import table_text

__all__ = ["Glyphs", "Hits", "Reading", "as_pages", "find", "read", "segment", "table_text"]
