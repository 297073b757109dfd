import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose
from scipy import ndimage

from congeal.operators import normalise, orientation_maps
from tests.glyphs import letter, letters

GLYPH = letter("R")[:, 6:]


def test_moments_agree_with_opencv():
    theirs = cv2.moments(255.0 - GLYPH)
    x, y, _, down, _ = normalise([GLYPH]).moments[0]
    expected = np.array([theirs["m10"], theirs["m01"], theirs["mu02"]]) / theirs["m00"]
    assert_allclose([x, y, down**2 - 1 / 12], expected, rtol=1e-3)


def test_the_frame_is_centred_and_of_standard_size():
    for frame in normalise(letters("RHE")).images:
        moments = cv2.moments(frame)
        assert_allclose(np.array([moments["m10"], moments["m01"]]) / moments["m00"], 15.5, atol=0.1)
        assert np.sqrt(max(moments["mu02"], moments["mu20"]) / moments["m00"]) == pytest.approx(
            0.21 * 32, rel=0.03
        )


@given(
    st.integers(0, 40),
    st.integers(0, 40),
    st.floats(0.01, 1e4),
    st.floats(-1e3, 1e3),
    st.booleans(),
)
def test_margin_range_and_polarity_do_not_matter(top, left, gain, offset, inverted):
    changed = np.pad(GLYPH, ((top, 0), (left, 0)), mode="edge") * gain * (-1) ** inverted + offset
    assert_allclose(*normalise([GLYPH, changed]).images, atol=2e-3)


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=24)))
def test_any_image_gives_a_finite_frame(image):
    glyph = normalise([image])
    assert ((glyph.images >= 0) & (glyph.images < 1.001)).all()
    assert glyph.has_ink[0] == glyph.images.any()


def test_bare_paper_is_blank_however_it_is_lit():
    rng, ramp = np.random.default_rng(0), np.linspace(120, 230, 48) + np.zeros((40, 1))
    papers = [np.full((40, 48), 200), ramp, rng.normal(200, 6, (40, 48)), rng.normal(ramp, 4)]
    assert not normalise([paper.astype(np.uint8) for paper in papers]).has_ink.any()


def test_a_faint_mark_that_fills_half_a_noisy_crop_is_not_blank():
    bars = np.array([0, 0.4, 1, 0.6, 0, 0, 0, 0.4, 1, 0.7, 0, 0])[:, None] * np.pad(np.ones(18), 2)
    assert normalise(
        np.random.default_rng(0).normal(175 - 60 * bars, 7, (20, 12, 22))
    ).has_ink.all()


def test_pale_ink_under_a_vignette_gives_the_clean_glyph():
    y, x = np.mgrid[-0.5:0.5:164j, -0.5:0.5:158j]
    photograph = (153 + 0.3 * np.pad(GLYPH, 50, "edge")) * (1 - 0.5 * (x**2 + y**2))
    clean, found = normalise([GLYPH, np.random.default_rng(0).normal(photograph, 2)]).images
    assert np.corrcoef(clean.ravel(), found.ravel())[0, 1] > 0.98


def test_heavy_noise_on_the_border_is_not_taken_for_shading():
    frames = normalise(
        [GLYPH, *np.random.default_rng(0).normal(GLYPH, 50, (30, *GLYPH.shape))]
    ).images
    assert np.corrcoef(frames.reshape(31, -1))[0].mean() > 0.9


@pytest.mark.parametrize("rim", [1, 25, ((0, 0), (20, 0))])
def test_a_box_or_a_table_round_the_paper_is_not_ink(rim):
    assert_allclose(*normalise([GLYPH, np.pad(GLYPH, rim)]).images, atol=1e-3)


def test_a_box_that_is_part_of_the_glyph_stays():
    nested = np.pad(np.pad(np.pad(np.full((10, 10), 255), 4), 9, constant_values=255), 4)
    loose = np.pad(nested, 10, constant_values=255)
    assert_allclose(*normalise([nested, loose], lean=-100).images, atol=1e-3)


def test_a_speck_is_dropped_and_the_dot_of_an_i_is_kept():
    specked = GLYPH.copy()
    specked[3, 3] = 0
    clean, with_speck, dotted = normalise([GLYPH, specked, letter("i")]).images
    assert_allclose(clean, with_speck, atol=1e-5)
    assert ndimage.label(dotted > 0.5)[1] == 2


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_never_reach_a_kernel(value):
    stack = letters("AB").astype(np.float32)
    stack[0, 5, 5] = value
    glyphs = normalise(stack)
    assert glyphs.has_ink.tolist() == [False, True]
    assert "NaN or infinity" in glyphs.problem[0]


def test_orientation_maps_agree_with_a_plain_version():
    frame = normalise([GLYPH]).images[0].astype(float)
    dx, dy = (
        ndimage.gaussian_filter(frame, 0.8, order, mode="constant", radius=2)
        for order in ((0, 1), (1, 0))
    )
    sector = np.arctan2(dy, dx) % (2 * np.pi) / (np.pi / 4)
    gaps = np.abs((sector[..., None] - np.arange(8) + 4) % 8 - 4)
    edges = np.hypot(dx, dy)[..., None] * np.sin(np.maximum(1 - gaps, 0) * np.pi / 4)
    blurred = ndimage.gaussian_filter(edges, (1.6, 1.6, 0), mode="constant")
    pooled = blurred.reshape(8, 4, 8, 4, 8).mean(axis=(1, 3))
    assert_allclose(orientation_maps(frame, 8, [1.6])[0, 0] ** 2, pooled / pooled.sum(), atol=2e-4)
