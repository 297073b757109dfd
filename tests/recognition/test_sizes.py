import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from benchmarks.pages import examples_of
from benchmarks.pages_text import FONTS, prose, render
from congeal import Recognizer, segment

SANS, SERIF = FONTS[0], FONTS[3]
TWINS = list("oOcCsSxX,’")
OTHERS = list("abdeghkmAEGHRT")


def cell(character, size=40, frame=64):
    """A glyph on a baseline, in a square frame."""
    picture = Image.new("L", (frame, frame), 255)
    font = ImageFont.truetype(SERIF, size)
    ImageDraw.Draw(picture).text((frame / 2, frame / 2 + 0.35 * size), character, 0, font, "ms")
    return np.asarray(picture)


def tight(image, margin):
    x, y, width, height = cv2.boundingRect(255 - image)
    return np.pad(image[y : y + height, x : x + width], margin, constant_values=255)


def test_like_frames_show_size_and_height():
    model = Recognizer().fit([cell(c) for c in TWINS + OTHERS], TWINS + OTHERS)
    queries = [cv2.GaussianBlur(np.roll(cell(c), (1, 3), (0, 1)), (0, 0), 0.8) for c in TWINS]
    assert model.predict(queries).tolist() == TWINS


def test_a_like_pen_shows_size_in_any_margin():
    letters = TWINS[:-2] + OTHERS
    model = Recognizer().fit([tight(cell(c), 3) for c in letters], letters)
    assert model.predict([tight(cell(c), 5 + k) for k, c in enumerate(letters)]).tolist() == letters


@pytest.mark.parametrize("size", [28, 54, 100])
def test_a_collection_shows_its_own_scale(size):
    """At 28, a capital is the size of the examples' small letters; at 54 it is the reverse."""
    letters = TWINS + OTHERS
    model = Recognizer().fit([cell(c) for c in letters], letters)
    assert model.label([cell(c, size, 150) for c in letters]).label.tolist() == letters


def test_crops_of_any_resolution_are_judged_by_shape():
    letters = OTHERS + list("oOcC")
    model = Recognizer().fit([tight(cell(c, 60, 90), 4) for c in letters], letters)
    sizes = np.random.default_rng(0).integers(45, 200, len(letters))
    queries = [tight(cell(c, size, 300), size // 9) for c, size in zip(letters, sizes, strict=True)]
    assert model.label(queries).label.tolist() == letters


def test_on_a_page_a_comma_and_an_apostrophe_of_one_shape_are_told_by_their_labels():
    comma = tight(cell(","), 3)
    model = Recognizer().fit([comma, comma, *(tight(cell(c), 3) for c in "deah")], list(",’deah"))
    page = render("he’d had a head, dad’d, eh", SERIF, tracking=0.05)
    glyphs = segment(page.image)
    assert model.label(glyphs).label.tolist() == page.characters
    assert model.predict(glyphs).tolist() == page.characters


def test_a_steady_page_tells_l_from_a_capital_i_by_four_per_cent_of_height():
    text = prose(np.random.default_rng(0), 3, 40) + "\nIll lIl IlI llI"
    page = render(text, SANS, 50, tracking=0.05)
    model = Recognizer().fit(*examples_of(SANS, "loose", size=50))
    assert model.label(segment(page.image)).label.tolist() == page.characters
