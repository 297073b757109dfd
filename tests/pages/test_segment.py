import cv2
import numpy as np
import pytest
from PIL import Image

import congeal
from benchmarks.pages_text import FONTS, prose, render
from congeal.images import as_images

MONO = FONTS[2]
TEXT = "The quick brown fox, it's said,\njumps over 13 lazy dogs.\nPack my box: x = (5) jugs; why?"
CLEAN = {"skew": 0, "blur": 0, "noise": 0, "shading": 0}


def assert_finds(page, image=None, within=3):
    """Every character is one glyph, in reading order, on its own line."""
    glyphs = congeal.segment(page.image if image is None else image)
    assert len(glyphs) == len(page.boxes)
    found, planted = (boxes[:, :2] + boxes[:, 2:] / 2 for boxes in (glyphs.boxes, page.boxes))
    assert np.abs(found - planted).max() <= within
    lengths = [len(row.replace(" ", "")) for row in page.text.split("\n") if row]
    assert np.bincount(glyphs.line).tolist() == lengths
    return glyphs


@pytest.fixture(scope="module")
def page():
    return render(TEXT, tracking=0.05)


@pytest.mark.parametrize("skew", [-6, -2, 0, 0.5, 4])
def test_skewed_shaded_noisy_pages(skew):
    assert_finds(render(prose(np.random.default_rng(0), 5, 40), MONO, skew=skew, shading=0.6))


@pytest.mark.parametrize(
    "convert",
    [
        lambda grey: 255 - grey,
        lambda grey: grey / 255,
        lambda grey: 1000 + 12 * grey.astype(np.uint16),
        lambda grey: grey // 5 + 100,
        lambda grey: cv2.blur(grey, (3, 3)) > 110,
        lambda grey: np.dstack([np.full_like(grey, 240), grey, grey]),
        lambda grey: np.dstack([0 * grey] * 3 + [255 - grey]),
        lambda grey: Image.fromarray(grey).convert("CMYK"),
    ],
    ids=["light ink", "float", "12-bit", "faint", "1-bit", "red ink", "alpha", "CMYK"],
)
def test_any_tone_or_type(page, convert):
    assert_finds(page, convert(page.image))


@pytest.mark.parametrize("font", [FONTS[0], FONTS[3], FONTS[4], FONTS[5]], ids=lambda f: f.stem)
def test_glyphs_in_several_parts_stay_whole(font):
    text = 'Hij säöü ë = a:b; né ça? Oh! "Hi" 5% ÄÖ ï ÷\nTo Mr. P, Y. and F. it is so'
    assert_finds(render(text, font, 48, tracking=0.08), within=4)


def test_boxes_are_exact_on_a_clean_page():
    page = render("HELD THE LIFT", FONTS[1], tracking=0.05, **CLEAN)
    assert np.abs(congeal.segment(page.image).boxes - page.boxes).max() <= 2


def test_specks_go_and_dots_stay():
    page = render("A. b.c ... i:j · end.\n" + TEXT, tracking=0.05)
    image, rng = page.image.copy(), np.random.default_rng(1)
    for y, x in rng.integers(0, image.shape, (300, 2)):
        if image[max(0, y - 4) : y + 6, max(0, x - 4) : x + 6].min() > 110:
            image[y : y + rng.integers(1, 3), x : x + rng.integers(1, 3)] = 30
    assert_finds(page, image)


@pytest.mark.parametrize(("tone", "offset"), [(30, 42), (150, 38), (30, 38), (30, 26)])
def test_ruled_lines_are_erased(tone, offset):
    page = render(TEXT, MONO, **CLEAN)
    image = page.image.copy()
    for y in range(80 + offset, len(image), 56):
        image[y : y + 2, 20:-20] = np.minimum(image[y : y + 2, 20:-20], tone)
    image[10:-10, 50:52] = tone
    assert_finds(page, image, within=4)


def test_skewed_grid_of_cells():
    page = render("\n".join(["3 1 4 1 5 9 2 6 5 3 5"] * 6), MONO, **CLEAN)
    image = page.image.copy()
    image[74:412:56, 68:598] = image[75:413:56, 68:598] = 30
    image[74:412, 68:600:48] = image[74:412, 69:601:48] = 30
    turn = cv2.getRotationMatrix2D((300, 240), 3, 1)
    glyphs = congeal.segment(cv2.warpAffine(image, turn, image.shape[::-1], borderValue=235))
    assert np.bincount(glyphs.line).tolist() == [11] * 6


def test_a_dark_border_and_a_stain_are_not_glyphs(page):
    stain = np.zeros(page.image.shape, np.float32)
    cv2.circle(stain, (300, 160), 50, 0.4, -1)
    image = (page.image * (1 - cv2.GaussianBlur(stain, (0, 0), 10))).astype(np.uint8)
    image[:30] = image[:, :40] = image[-25:] = image[:, -35:] = 10
    assert_finds(page, image)


def test_the_table_round_a_photographed_ruled_sheet_gives_no_glyphs():
    page = render(TEXT, MONO, **CLEAN)
    image = page.image.copy()
    image[118::56] = image[119::56] = 30
    grain = np.random.default_rng(0).normal(70, 15, (8, 120)).astype(np.float32)
    photograph = cv2.resize(grain, image.shape[::-1]).astype(np.uint8)
    photograph[45:-45, 45:-45] = image[45:-45, 45:-45]
    assert_finds(page, photograph, within=4)


def test_hooks_that_reach_across_a_space_join_nothing():
    assert_finds(render("a f i b f l c f j d e\nq r s f t u f r v w x", FONTS[7], tracking=-0.03))


def test_screenshot_with_small_grey_text_and_a_dark_bar():
    page = render("File Edit Open\n\nTotal: 1,250.75\nSaved at 10:42", MONO, 14, **CLEAN)
    image = page.image.copy()
    image[22:52] = 265 - image[22:52].astype(int)
    image[86:] = 125 + image[86:].astype(int) * 110 // 235
    assert_finds(page, image, within=2)


def test_columns_are_read_one_after_the_other():
    rng = np.random.default_rng(2)
    left, right = (prose(rng, 8, 30).split("\n") for _ in range(2))
    body = [f"{a:<40}{b}" for a, b in zip(left, right, strict=True)]
    title = "A TITLE THAT RUNS RIGHT ACROSS BOTH OF THE COLUMNS BELOW"
    glyphs = congeal.segment(render("\n".join([title, "", *body]), MONO, 28, blur=0.6).image)
    expected = [len(row.replace(" ", "")) for row in [title, *left, *right]]
    assert np.bincount(glyphs.line).tolist() == expected


def test_lines_that_touch_are_parted():
    page = render(prose(np.random.default_rng(0), 10), MONO, leading=0.95)
    assert_finds(page, within=4)


def test_sizes_of_type_on_one_page():
    parts = [render(TEXT[:16], MONO, size, **CLEAN).image for size in (90, 20)]
    parts.insert(1, render(prose(np.random.default_rng(3), 6), MONO, 32, **CLEAN).image)
    width = max(part.shape[1] for part in parts)
    padded = [np.pad(part, ((0, 0), (0, width - part.shape[1])), "edge") for part in parts]
    glyphs = congeal.segment(np.vstack(padded))
    heading, footnote = (glyphs.placement[glyphs.line == line] for line in (0, 7))
    assert heading.shape == footnote.shape == (13, 2)
    assert np.abs(heading - footnote).max() < 0.1


def test_placement_is_the_same_on_any_line_and_at_any_size():
    heights = []
    for size, text in [(32, TEXT + "\nno one can use a razor"), (60, "HOLD 42 BOXES o , ' OK")]:
        page = render(text, size=size, tracking=0.05)
        glyphs, characters = assert_finds(page, within=4), np.array(page.characters)
        heights += glyphs.placement[characters == "o", 0].tolist()
        assert (glyphs.placement[characters == ",", 1] < -0.08).all()
        assert (glyphs.placement[characters == "'", 1] > 0.5).all()
    assert np.ptp(heights) < 0.06


def test_crops_hold_no_ink_of_their_neighbours():
    glyphs = congeal.segment(render("To Ty AV P. ever", FONTS[0], 60, **CLEAN).image)
    assert len(glyphs) == 12
    for image in glyphs.images:
        assert cv2.connectedComponents((image < 128).astype(np.uint8))[0] == 2
        assert image[[0, -1]].min() == image[:, [0, -1]].min() == 255


def test_a_subset_keeps_its_placement(page):
    glyphs = congeal.segment(page.image)
    subset = as_images(glyphs[[5, 2]])
    np.testing.assert_array_equal(subset.placement, glyphs.placement[[5, 2]])
    np.testing.assert_array_equal(next(iter(subset)), glyphs[5])


@pytest.mark.parametrize("text", ["A", "42", "i", "■ ● ▲ ■", "· · · · ·"])
def test_very_short_pages(text):
    assert_finds(render(text, size=60, skew=0))


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (400, 300)])
@pytest.mark.parametrize("noise", [0, 2, 10])
def test_blank_paper_has_no_glyphs(shape, noise):
    paper = np.linspace(170, 220, shape[1]) + np.random.default_rng(0).normal(0, noise, shape)
    glyphs = congeal.segment(paper.astype(np.uint8))
    assert (glyphs.boxes.shape, glyphs.placement.shape, glyphs.images) == ((0, 4), (0, 2), [])


def test_boxes_are_in_the_displayed_frame_of_a_turned_jpeg(page, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(page.image)).save(tmp_path / "photo.jpg", exif=exif, quality=85)
    assert_finds(page, tmp_path / "photo.jpg")


def test_pdf_pages(page, tmp_path):
    pytest.importorskip("pypdfium2")
    other = Image.fromarray(render("second page", MONO).image)
    path = tmp_path / "book.PDF"
    Image.fromarray(page.image).save(
        path, "PDF", resolution=300, save_all=True, append_images=[other]
    )
    assert [len(congeal.segment(path, index)) for index in (0, 1)] == [len(page.boxes), 10]
    with pytest.raises(congeal.InputError, match="holds 2 page"):
        congeal.segment(path)
    path.write_bytes(b"%PDF-1.4 and no more")
    with pytest.raises(congeal.InputError, match=r"Cannot read .*book"):
        congeal.segment(path)


def test_a_pdf_past_the_limits_is_refused(page, tmp_path, monkeypatch):
    pytest.importorskip("pypdfium2")
    picture, path = Image.fromarray(page.image), tmp_path / "poster.pdf"
    picture.save(path, resolution=5, save_all=True, append_images=[picture])
    with pytest.raises(congeal.InputError, match="limit is 150,000,000 pixels"):
        congeal.segment(path, 0)
    monkeypatch.setattr("congeal.pages.sources.MAX_PDF_PAGES", 1)
    with pytest.raises(congeal.InputError, match="has 2 pages; the limit is 1"):
        congeal.segment(path, 0)


@pytest.mark.parametrize(
    ("name", "lines", "glyphs"),
    [
        ("opencv_digits", (50, 50), (4950, 5050)),
        ("fraktur_page", (42, 42), (1880, 1980)),
        ("roman_stained_page", (41, 42), (1820, 1960)),
    ],
)
def test_real_pages(shared_data, name, lines, glyphs):
    found = congeal.segment(shared_data / "pages" / f"{name}.png")
    assert lines[0] <= found.line[-1] + 1 <= lines[1]
    assert glyphs[0] <= len(found) <= glyphs[1]
