"""Label glyphs from examples, one at a time or as a collection."""

from congeal.recognition.collection import Collection
from congeal.recognition.discovery import Groups, discover
from congeal.recognition.examples import Examples, Sizes
from congeal.recognition.recognizer import Recognizer
from congeal.recognition.results import Explanation, Labelling, Match

SAVED_TYPES = (Examples, Recognizer, Sizes)

__all__ = ["Collection", "Explanation", "Groups", "Labelling", "Match", "Recognizer", "discover"]
