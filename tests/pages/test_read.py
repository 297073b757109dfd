import numpy as np
import pandas as pd
import pytest

import congeal
from benchmarks.pages import ROUTES, examples_of
from benchmarks.pages_text import FONTS, edit_distance, prose, render
from congeal.pages import read, table_text
from congeal.pages.spacing import number_words

SERIF, BOLD, MONO = FONTS[3], FONTS[6], FONTS[2]
TWINS = "Cocoa's Oz, Sox's Vow, Wax; Zoo: cows\nSix's Cusp, 69 bad-dab. Ooze, Xavier's"


def model_for(font, route="placed", **options):
    return congeal.Recognizer().fit(*examples_of(font, route, **options))


@pytest.mark.parametrize("route", ROUTES)
def test_case_and_punctuation_by_every_route(route):
    model = model_for(SERIF, route)
    page = render(TWINS, SERIF, 48, tracking=0.04)
    assert read(page.image, model).text == TWINS + "\n"
    assert model.label(congeal.segment(page.image)).label.tolist() == page.characters


def test_touching_glyphs_are_split():
    page = render(prose(np.random.default_rng(0), 4, 40), BOLD, tracking=-0.04)
    assert len(congeal.segment(page.image)) < 0.85 * len(page.boxes)
    assert edit_distance(read(page.image, model_for(BOLD)).text.strip(), page.text) <= 2


def test_rn_is_told_from_m():
    text = "a modern corner, some warm\nsummer morning in the barn"
    page = render(text, BOLD, tracking=-0.035)
    assert read(page.image, model_for(BOLD)).text.strip() == text


def test_broken_glyphs_are_joined():
    page = render(
        "How much wood would they\nhave hewn on Monday noon", SERIF, 48, skew=0, shading=0
    )
    for x, y, width, height in page.boxes[[0, 3, 7, 20, 31]]:
        page.image[y - 1 : y + height + 1, x + width // 2 : x + width // 2 + 2] = 200
    assert len(congeal.segment(page.image)) >= len(page.boxes) + 4
    assert read(page.image, model_for(SERIF)).text.strip() == page.text


def test_a_symbol_with_no_example_is_kept_whole_and_not_accepted():
    page = render(prose(np.random.default_rng(1), 3, 40) + " & so @ it", SERIF, tracking=0.04)
    reading = read(page.image, model_for(SERIF))
    assert len(reading) == len(page.boxes)
    strangers = np.isin(page.characters, ["&", "@"])
    assert "accepted" not in reading.status[strangers]
    assert (reading.status[~strangers] == "accepted").mean() > 0.95


def test_narrow_glyphs_of_a_fixed_pitch_bring_no_spaces():
    text = "it's 1.5 (i.e. ill), will: fill\nin a list; 11 it is, isn't it."
    assert read(render(text, MONO).image, model_for(MONO)).text.strip() == text


def test_justified_lines_keep_their_narrow_spaces():
    page = render(prose(np.random.default_rng(2), 12), SERIF, skew=0, blur=0, noise=0)
    rows = [row.split() for row in page.text.split("\n")]
    planted = [(k, n) for k, row in enumerate(rows) for n, word in enumerate(row) for _ in word]
    line, word = np.array(planted).T
    boxes = page.boxes.copy()
    boxes[:, 0] += word * np.tile([-2, 0, 4, 8, 12, 20], 2)[line]
    found = number_words(boxes, line, np.full(len(line), 29), np.array(page.characters))
    np.testing.assert_array_equal(found, word)


def test_evenly_spaced_glyphs_make_one_word():
    page = render("KRYPTOSABCDEFGH\nQUVWXZ234567JMN", MONO, tracking=0.3)
    assert read(page.image, model_for(MONO)).text.strip() == page.text


def test_a_blank_page_reads_as_nothing():
    reading = read(np.full((50, 80), 255, np.uint8), model_for(MONO))
    assert reading.text == ""
    assert reading.to_frame().empty


def test_ten_labels_read_the_sheet_of_digits(shared_data):
    path = shared_data / "pages" / "opencv_digits.png"
    page = congeal.read_image(path)[:, :400]
    model = congeal.Recognizer().fit(
        [page[y : y + 20, :20] for y in range(0, 1000, 100)], range(10)
    )
    reading = read(page, model)
    assert abs(len(reading) - 1000) <= 3
    assert (reading.label == reading.glyphs.line // 5).mean() > 0.9


def test_text_is_rebuilt_from_a_table():
    table = pd.DataFrame(
        {
            "page": ["a", "a", "a", "a", "b"],
            "line": ["0", "0", "0", "1", "1"],
            "word": ["0", "0", "1", "1", "1"],
            "label": ["ch", "007", "x", "y", "NA"],
            "status": ["accepted", "doubtful", "unknown", "accepted", "accepted"],
        }
    )
    assert table_text(table) == "ch007 \ufffd\ny\n\nNA\n"


def test_the_word_decides_between_symbols_of_one_shape():
    images, labels = examples_of(FONTS[0], "loose")
    images[labels.index("I")] = images[labels.index("l")]
    page = render("a yellow silk, WIDE AND THIN", tracking=0.03)
    assert read(page.image, congeal.Recognizer().fit(images, labels)).text.strip() == page.text
