"""Seven-segment digits, and letters in the boxes of a form."""

import cv2
import numpy as np
import pytest

import congeal
from benchmarks.pages_text import FONTS, render
from congeal.pages import read

LIT = "abcdef bc abdeg abcdg bcfg acdfg acdefg abc abcdefg abcdfg"
SEGMENTS = {
    "a": (0, 0, 1, 0),
    "b": (1, 0, 1, 1),
    "c": (1, 1, 1, 2),
    "d": (0, 2, 1, 2),
    "e": (0, 1, 0, 2),
    "f": (0, 0, 0, 1),
    "g": (0, 1, 1, 1),
}


def display(digits, pen=4, inset=6, pitch=66, slant=0.0, scale=1.0):
    """Bars 34 pixels from corner to corner, which stop `inset` short of each."""
    image = np.full((130, 70 + pitch * len(digits)), 200, np.uint8)
    for place, digit in enumerate(digits):
        for name in LIT.split()[int(digit)]:
            ends = np.reshape(SEGMENTS[name], (2, 2)).astype(float)
            ends = 34 * ends + inset * (ends[::-1] - ends) + (40 + place * pitch, 30)
            ends[:, 0] -= slant * (ends[:, 1] - 64)
            cv2.line(image, *np.rint(16 * ends).astype(int).tolist(), 20, pen, cv2.LINE_AA, 4)
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def form(gap, wall=2, degrees=0, rows=("H E R B A G E",)):
    """The page, and the same with a box round each letter and round three empty places."""
    page = render("\n".join(rows), FONTS[2], skew=0, blur=0, noise=0, shading=0)
    plain = np.pad(page.image, ((0, 0), (0, 150)), mode="edge")
    boxed = plain.copy()
    for top in range(74, 74 + 56 * len(rows), 56):
        for left in range(68, 68 + 48 * 10, 48):
            x, y, width, height = left + gap // 2, top, 48 - gap + wall, 56 + wall
            boxed[y : y + height, x : x + width] = 30
            inside = np.s_[y + wall : y + height - wall, x + wall : x + width - wall]
            boxed[inside] = plain[inside]
    turn = cv2.getRotationMatrix2D((300, 100), degrees, 1)
    return [
        cv2.warpAffine(each, turn, each.shape[::-1], borderValue=235) for each in (plain, boxed)
    ]


@pytest.mark.parametrize(
    "style",
    [{}, {"slant": 0.15}, {"pen": 6, "inset": 8, "pitch": 48}, {"scale": 0.5}, {"scale": 3}],
)
def test_the_bars_of_a_display_make_digits(style):
    examples = congeal.segment(display("0123456789", **style))
    assert len(examples) == 10
    model = congeal.Recognizer().fit(examples, list("0123456789"))
    for digits in ("40817", "117", "11", "2", "5638"):
        assert read(display(digits, **style), model).text.strip() == digits


def test_a_noisy_lit_display_with_a_point_and_a_unit():
    image = np.pad(display("40817"), ((0, 0), (0, 110)), mode="edge")
    cv2.circle(image, (288, 98), 4, 20, -1)
    cv2.putText(image, "kg", (390, 100), cv2.FONT_HERSHEY_SIMPLEX, 1.6, 20, 3)
    noise = np.random.default_rng(0).normal(0, 6, image.shape)
    glyphs = congeal.segment((255 - cv2.GaussianBlur(image, (0, 0), 0.8) + noise).clip(0, 255))
    assert (glyphs.boxes[:, 3] > 60).tolist() == [True] * 4 + [False, True, False, False]


def test_rows_of_plain_strokes_are_no_display():
    image = np.full((400, 300), 230, np.uint8)
    for row, column in np.ndindex(9, 6):
        cv2.line(image, (50 + 35 * column, 30 + 38 * row), (50 + 35 * column, 54 + 38 * row), 20, 3)
    assert len(congeal.segment(image)) == 54


@pytest.mark.parametrize(
    "style",
    [
        {"gap": 0},
        {"gap": 6},
        {"gap": 0, "wall": 3, "degrees": 2},
        {"gap": 6, "wall": 1, "degrees": -3},
        {"gap": 0, "rows": ("I L L I T H E", "1 T 1 I 7 H 0")},
    ],
)
def test_the_boxes_of_a_form_are_erased(style):
    plain, boxed = (congeal.segment(image).boxes for image in form(**style))
    assert len(boxed) == len(plain) == 7 * len(style.get("rows", "1"))
    assert np.abs(boxed - plain).max() <= 1


def test_a_stroke_that_crosses_a_box_stays_whole():
    image = form(gap=6)[1]
    image[95:150, 430:434] = 30
    assert congeal.segment(image).boxes[-1].tolist() == [430, 95, 4, 55]


def test_symbols_that_fill_their_own_frames_keep_them():
    image = np.full((120, 360), 230, np.uint8)
    for x in range(40, 300, 56):
        cv2.rectangle(image, (x, 36), (x + 48, 84), 20, 1)
        cv2.circle(image, (x + 24, 60), 18, 20, 2)
    assert congeal.segment(image).boxes[:, 2].tolist() == [49] * 5
