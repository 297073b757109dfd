import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import congeal
from benchmarks.pages_drawings import FAMILIES, centres, draw, drawing, f1_score, path, ring
from benchmarks.pages_text import FONTS, prose, render

FLAG = path(-0.5 + 0.9j, -0.5 - 0.9j, 0.6 - 0.5j, -0.5 - 0.1j)  # No turn maps it onto its mirror.


def sheet(*items, size=(300, 420)):
    """White paper with (shape, centre, pose) drawn on it."""
    ink = np.zeros(size, np.uint8)
    for shape, centre, pose in items:
        draw(ink, shape, centre, pose, 2)
    return 255 - ink


def example(shape, radius=30):
    return sheet((shape, 50 + 40j, radius), size=(84, 96))


@pytest.mark.parametrize("family", ["pump", "diode", "switch box"])
def test_symbols_among_look_alikes_and_crossing_lines(family):
    plan = drawing(FAMILIES[family], (1100, 900), 20, lines=10, seed=3)
    hits = congeal.find(plan.image, plan.examples[0], rotate=True)
    assert f1_score(centres(hits, plan.examples[0]), plan.centre[plan.kind == 0], 3) > 0.97


@given(st.floats(-180, 180), st.floats(0.8, 1.25), st.booleans(), st.floats(0, 1))
def test_the_pose_is_recovered(angle, scale, mirrored, shift):
    shape = [(-points.conj(), filled) for points, filled in FLAG] if mirrored else FLAG
    pose, centre = scale * np.exp(1j * np.radians(angle)), 230 + shift + 120j
    hits = congeal.find(sheet((shape, centre, 30 * pose)), example(FLAG), True, mirror=True)
    assert len(hits) == 1
    landed = hits.transforms[0].map_points((50 + 40j + 30 * FLAG[0][0]).view(float).reshape(-1, 2))
    planted = centre + 30 * pose * shape[0][0]
    assert np.abs(landed @ [1, 1j] - planted).max() < 1.5
    row = hits.to_frame().iloc[0]
    assert row["mirrored"] == mirrored
    assert abs(row["scale"] * np.exp(1j * np.radians(row["angle"])) - pose) < 0.04
    box = [planted.real.min(), planted.imag.min(), np.ptp(planted.real), np.ptp(planted.imag)]
    assert np.abs(hits.boxes[0] - box).max() < 6


def test_turning_and_mirroring_are_opt_in():
    page = render("6 9 b d 9 6 d", FONTS[1], 60, skew=2)
    for index, expected in [(0, [0, 5]), (2, [2]), (3, [3, 6])]:
        hits = congeal.find(page.image, page.crop(index, 6))
        assert len(hits) == len(expected)
        assert np.abs(np.sort(hits.boxes[:, 0]) - page.boxes[expected, 0]).max() <= 2
    assert len(congeal.find(page.image, page.crop(0, 6), rotate=True)) == 4
    assert len(congeal.find(page.image, page.crop(2, 6), mirror=True)) == 3


def test_extra_ink_counts_against_a_match():
    page = render("O Q F E P R c o n m", size=60)
    for index in (0, 2, 4, 6, 8):
        hits = congeal.find(page.image, page.crop(index, 6), scales=(0.9, 1.1))
        assert np.abs(hits.boxes[:, 0] - page.boxes[index, 0]).max() <= 2


def test_letters_in_running_text():
    page = render(prose(np.random.default_rng(0), 6), FONTS[3], tracking=0.03)
    planted = np.flatnonzero(np.array(page.characters) == "e")
    hits = congeal.find(page.image, page.crop(planted[0], 7))
    assert f1_score(hits.boxes[:, :2] @ [1, 1j], page.boxes[planted, :2] @ [1, 1j], 4) == 1


def test_examples_compete():
    plain, dotted = FAMILIES["valve"][0], FAMILIES["valve"][2]
    page = sheet((plain, 100 + 100j, 30), (dotted, 300 + 200j, 30j))
    assert len(congeal.find(page, example(plain), True, threshold=0.8)) == 2
    examples = {"plain": example(plain), "dotted": [example(dotted)]}
    hits = congeal.find(page, examples, True, threshold=0.8)
    assert hits.label[np.argsort(hits.boxes[:, 0])].tolist() == ["plain", "dotted"]


def test_a_crossing_line_lends_no_stroke_to_a_rival():
    gauge, dial = FAMILIES["gauge"][:2]
    page = sheet((dial + path(-4, 4), 120 + 100j, 30), (gauge, 300 + 200j, 30j))
    hits = congeal.find(page, {"gauge": example(gauge), "dial": example(dial)}, True)
    assert hits.label[np.argsort(hits.boxes[:, 0])].tolist() == ["dial", "gauge"]


def test_jagged_one_pixel_lines_do_not_hide_a_symbol():
    pump = FAMILIES["pump"][0]
    page = sheet(*((pump, 60 + 100 * k + 150j, 26 * np.exp(1j * k)) for k in range(4)))
    for k in range(4):
        cv2.line(page, (100 * k + 13 * k, 0), (110 + 87 * k, 299), 0)
    assert len(congeal.find(page, example(pump), True)) == 4


def test_a_halftone_holds_no_symbols():
    page = sheet((FLAG, 330 + 150j, 30))
    page[:, :260] = Image.linear_gradient("L").resize((260, 300)).convert("1").convert("L")
    hits = congeal.find(page, example(FLAG), True)
    assert len(hits) == 1
    assert hits.boxes[0, 0] > 300


def test_wires_and_dashed_lines_do_not_hide_a_symbol():
    wires = path(-6, -1) + path(1, 6)
    dashes = [
        stroke for k in range(-9, 9) for stroke in path(0.5j * k + 0.2, 0.5j * k + 0.33j + 0.2)
    ]
    pump = FAMILIES["pump"][0]
    page = sheet((pump + wires, 200 + 70j, 30), (pump + dashes, 120 + 200j, 30))
    assert len(congeal.find(page, example(pump))) == 2


def test_a_grid_holds_no_squares_and_a_ring_within_a_ring_is_not_a_ring():
    square = path(-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j, -1 - 1j)
    grid = [
        line
        for k in range(-6, 7, 2)
        for line in path(k - 9j, k + 9j) + path(k * 1j - 9, k * 1j + 9)
    ]
    assert len(congeal.find(sheet((grid, 200 + 150j, 30)), example(square))) == 0
    assert len(congeal.find(sheet((ring(1) + ring(1.2), 200 + 150j, 30)), example(ring(1)))) == 0


@pytest.mark.parametrize(("scale", "scales"), [(0.4, (0.3, 3)), (2.6, (0.3, 3)), (4, (4, 4))])
def test_any_range_of_scales(scale, scales):
    page = cv2.resize(
        sheet((FLAG, 60 + 50j, 30), size=(120, 140)),
        None,
        fx=scale,
        fy=scale,
        interpolation=cv2.INTER_AREA,
    )
    hits = congeal.find(page, example(FLAG), scales=scales)
    np.testing.assert_allclose(hits.transforms.scale, [scale], rtol=0.04)
    assert len(congeal.find(page, example(FLAG))) == 0


def test_polarity_depth_and_margin_do_not_matter():
    page, crop = sheet((FLAG, 100 + 100j, 30), (FLAG, 19 + 270j, 30)), example(FLAG)
    expected = np.sort(congeal.find(page, crop).boxes, axis=0)
    assert len(expected) == 2
    for other_page, other_crop in [
        (255 - page, crop),
        (1000 + 12 * page.astype(np.uint16), 1 - crop / 255),
        (np.dstack([page] * 3), crop[12:69, 34:70]),
    ]:
        found = np.sort(congeal.find(other_page, other_crop).boxes, axis=0)
        np.testing.assert_allclose(found, expected, atol=1)


def test_results_do_not_depend_on_threads_or_on_where_bands_meet():
    page = sheet(*((FLAG, 50 + 70 * k + (740 + 7 * k) * 1j, 30) for k in range(9)), size=(900, 700))
    one, two = (congeal.find(page, example(FLAG), n_jobs=n_jobs) for n_jobs in (1, 2))
    assert len(one) == 9
    np.testing.assert_array_equal(one.transforms.matrix, two.transforms.matrix)


@pytest.mark.parametrize("shape", [(200, 300), (1, 1), (5, 400)])
def test_blank_paper_gives_an_empty_table(shape):
    hits = congeal.find(np.full(shape, 200, np.uint8), example(FLAG), rotate=True)
    assert hits.boxes.shape == (0, 4)
    assert hits.to_frame().empty


@pytest.mark.parametrize(
    ("crop", "options", "message"),
    [
        (np.full((30, 30), 7), {}, "blank"),
        (np.pad(np.ones((2, 2)), 9), {}, "too small"),
        ([], {}, "no examples"),
        (example(FLAG), {"scales": (2, 1)}, "scales"),
        (example(FLAG), {"threshold": 90}, "threshold"),
    ],
)
def test_bad_input_is_named(crop, options, message):
    with pytest.raises(congeal.InputError, match=message):
        congeal.find(sheet(), crop, **options)
