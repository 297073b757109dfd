"""Planted warps are recovered, and what is not recovered is flagged."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.planted import copies, corner_errors, letter, photograph, random_warps, views
from congeal import Affine, Congealer
from congeal.geometry import Projective

GLYPH, PHOTOGRAPH = letter("R"), photograph("camera")
SCENES = pytest.mark.parametrize("scene", [GLYPH, PHOTOGRAPH], ids=["glyph", "photograph"])
CENTRE = (31.5, 31.5)


def errors(aligner, truth, shape=(64, 64)):
    return corner_errors(aligner.transforms_, truth, shape)


@SCENES
@pytest.mark.parametrize(("severity", "least_right"), [(1, 99), (2.5, 95)])
def test_copies_are_aligned_within_a_pixel(scene, severity, least_right):
    images, truth = copies(scene, severity, seed=0)
    aligner = Congealer().fit(images)
    assert (errors(aligner, truth) < 1).sum() >= least_right
    assert aligner.converged_.sum() >= least_right
    assert errors(aligner, truth)[aligner.converged_].max() < 2
    assert aligner.objective_ == "least_squares"
    assert aligner.history_[-1] < aligner.history_[0] / 4


@pytest.mark.parametrize("motion", ["translation", "rigid", "similarity", "affine", "projective"])
def test_each_motion_recovers_its_own_warps_and_stays_in_its_family(motion):
    rng, shape = np.random.default_rng(1), (48, 80)
    turns = rng.normal(0, 0.15, 20) * (motion != "translation")
    sizes = np.exp(rng.normal(0, 0.06, 20) * (motion not in ("translation", "rigid")))
    truth = Affine.from_parts(rng.normal(0, 3, (20, 2)), turns, sizes, centre=(39.5, 23.5))
    if motion in ("affine", "projective"):
        truth = truth @ random_warps(20, 0.5, rng)
    if motion == "projective":
        tilts = np.tile(np.eye(3), (20, 1, 1))
        tilts[:, 2, :2] = rng.normal(0, 0.001, (20, 2))
        truth = truth @ Projective(tilts)
    aligner = Congealer(motion).fit(views(PHOTOGRAPH, truth, shape, rng))
    assert errors(aligner, truth, shape).max() < 0.3
    assert type(aligner.transforms_) is (Projective if motion == "projective" else Affine)
    linear = aligner.transforms_.matrix[:, :2, :2]
    stretches = np.linalg.svd(linear, compute_uv=False)
    if motion == "translation":
        assert_allclose(linear - np.eye(2), 0, atol=1e-9)
    elif motion in ("rigid", "similarity"):
        assert_allclose(stretches[:, 0], 1 if motion == "rigid" else stretches[:, 1])


def test_elastic_motion_undoes_bends_and_maps_points_both_ways():
    rng = np.random.default_rng(2)
    y, x = np.indices((64, 64), np.float32)
    waves = rng.normal(0, 1.2, (20, 2, 1, 1)).astype("f4") * np.sin(np.stack([y, x]) / 10)
    images = np.stack([cv2.remap(PHOTOGRAPH, 32 + x + u, 32 + y + v, 1) for u, v in waves])
    affine, elastic = (Congealer(motion).fit(images) for motion in ("affine", "elastic"))
    left = [a.apply(images)[:, 8:-8, 8:-8].var(axis=0).mean() for a in (affine, elastic)]
    assert left[1] < left[0] / 5

    points = np.array([[20.0, 30.0], [41.0, 18.0]])
    in_images = elastic.alignment_.map_points(points)
    assert_allclose(elastic.alignment_.map_points_back(in_images) - points, 0, atol=1e-3)
    ramps = elastic.apply(np.broadcast_to(np.dstack([x, y]), (20, 64, 64, 2)))
    assert_allclose(ramps[:, [30, 18], [20, 41]], in_images, atol=0.05)


def test_the_set_neither_drifts_nor_shrinks():
    found = Congealer().fit(copies(GLYPH, 2, seed=3, count=40)[0]).transforms_
    assert np.log(found.scale).mean() == pytest.approx(0, abs=1e-4)
    assert np.sin(found.rotation).mean() == pytest.approx(0, abs=1e-4)
    assert_allclose(found.map_points_back(CENTRE).mean(axis=0), CENTRE, atol=0.01)


def test_colour_counts_where_brightness_is_flat():
    detail = PHOTOGRAPH - 0.5
    scene = 0.5 + np.dstack([0.587 * detail, -0.299 * detail, 0 * detail])
    images, truth = copies(scene, 1, seed=4, count=20)
    aligner = Congealer().fit(images)
    assert errors(aligner, truth).max() < 0.5
    assert aligner.mean_.shape == (64, 64, 3)


def test_large_images_are_aligned_to_a_small_share_of_a_pixel():
    images, truth = copies(photograph("astronaut", 320), 2, seed=5, count=6, size=320)
    assert errors(Congealer().fit(images), truth, (320, 320)).max() < 0.1


@SCENES
def test_patches_gamma_and_shading_do_not_move_the_answer(scene):
    images, truth = copies(scene, 1, seed=6, count=40)
    rng = np.random.default_rng(6)
    images = images.clip(0) ** rng.uniform(0.7, 1.4, (40, 1, 1))
    images *= 1 + np.linspace(-1, 1, 64) * rng.uniform(-0.3, 0.3, (40, 1, 1))
    for image, (top, left) in zip(images[::3], rng.integers(0, 48, (14, 2)), strict=True):
        image[top : top + 16, left : left + 16] = top % 2
    assert errors(Congealer().fit(images), truth).max() < 0.7


def test_a_mask_hides_an_overlay_that_would_hold_the_images_still():
    images, truth = copies(PHOTOGRAPH, 1, seed=7, count=20)
    images[:, :, :24] = 3 * GLYPH[64:128, 76:100]
    mask = np.broadcast_to(np.arange(64) >= 24, (64, 64))
    assert np.median(errors(Congealer().fit(images), truth)) > 2
    shared, each = (Congealer().fit(images, mask=given) for given in (mask, [mask] * 20))
    assert errors(shared, truth).max() < 0.5
    assert_array_equal(shared.transforms_.matrix, each.transforms_.matrix)
    assert shared.mean_.max() < 1.3


@SCENES
def test_blank_and_unrelated_frames_are_flagged_and_harm_no_other(scene):
    images, truth = copies(scene, 1, seed=8, count=30)
    noise = np.random.default_rng(8).random((64, 64))
    images[:4] = (
        np.ones((64, 64)),
        noise,
        photograph("coffee")[:64, :64],
        letter("k")[64:128, 64:128],
    )
    aligner = Congealer().fit(images)
    assert aligner.status_.tolist() == ["blank", *["mismatch"] * 3, *["aligned"] * 26]
    assert corner_errors(aligner.transforms_[4:], truth[4:]).max() < 0.3
    assert aligner.quality_[:4].max() < aligner.quality_[4:].min()


@SCENES
def test_a_long_shift_and_a_quarter_turn_are_recovered(scene):
    rng = np.random.default_rng(9)
    far = Affine.from_parts([(14, 0), (0, 0)], [0, np.pi / 2], centre=CENTRE)
    truth = Affine(np.vstack([far.matrix, random_warps(14, 0.3, rng).matrix]))
    aligner = Congealer().fit(views(scene, truth, (64, 64), rng))
    assert errors(aligner, truth).max() < 0.3
    assert aligner.converged_.all()


def test_a_set_at_every_angle_is_aligned():
    rng = np.random.default_rng(10)
    truth = Affine.from_parts(rotation=rng.uniform(-np.pi, np.pi, 40), centre=CENTRE)
    assert errors(Congealer().fit(views(GLYPH, truth, (64, 64), rng)), truth).max() < 0.3


def test_a_frame_ten_times_darker_has_the_same_geometry():
    images, _ = copies(PHOTOGRAPH, 1, seed=11, count=12)
    darker = images * np.where(np.arange(12) == 5, 0.1, 1)[:, None, None].astype("f4")
    as_given, dimmed = (Congealer().fit(stack) for stack in (images, darker))
    assert_allclose(dimmed.transforms_.matrix, as_given.transforms_.matrix, atol=0.01)
    assert dimmed.converged_.all()


@pytest.mark.parametrize(("gain", "offset"), [(1e-25, 0), (1e25, 0), (1, np.float64(1e9))])
def test_units_do_not_matter(gain, offset):
    images, truth = copies(GLYPH, 1, seed=12, count=8)
    assert errors(Congealer().fit(images * gain + offset), truth).max() < 0.3


@pytest.mark.parametrize("pattern", ["chessboard", "stripes", "noise"])
def test_views_with_no_single_answer_are_flagged(pattern):
    y, x = np.indices((160, 160))
    scenes = {"chessboard": (x // 10 + y // 10) % 2, "stripes": np.sin(x / 3), "noise": 0 * x}
    images, _ = copies(scenes[pattern].astype("f4"), 2.5, seed=13, count=30)
    assert not Congealer().fit(images).converged_.any()


def test_a_small_mark_on_noisy_paper_is_not_turned_over():
    scene = np.zeros((192, 192), np.float32)
    cv2.line(scene, (100, 82), (105, 90), 1, 3)
    found = Congealer().fit(copies(scene, 1, seed=14, count=30)[0]).transforms_
    assert np.abs(found.rotation).max() < np.pi / 2


def test_the_funnel_brings_new_images_into_the_fitted_frame():
    images, truth = copies(PHOTOGRAPH, 2, seed=15, count=50)
    aligner = Congealer().fit(images[:25])
    aligned = aligner.align([*images, GLYPH[64:128, 64:128]])
    assert corner_errors(aligned.transforms[:50], truth).max() < 0.5
    assert aligned.converged.tolist() == [True] * 50 + [False]
    assert_array_equal(aligned.transforms.matrix[:25], aligner.transforms_.matrix)
    alone = aligner.align(images[30:31]).transforms.matrix[0]
    assert_allclose(alone, aligned.transforms.matrix[30], atol=1e-4)
