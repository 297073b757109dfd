"""Sets whose images are of one kind, but are not copies."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.alignment import at_unit_scale, ecc_loop, warped
from benchmarks.planted import photograph, random_warps
from congeal import Congealer
from congeal.sample import load_digits

DIGITS, LABELS = load_digits()
TWOS = DIGITS[LABELS == 2]


def bits(images):
    ink = images.mean(axis=0).clip(1e-6, 1 - 1e-6)
    return -(ink * np.log2(ink) + (1 - ink) * np.log2(1 - ink)).mean()


@pytest.mark.parametrize("digit", [2, 4, 7])
def test_digits_reach_less_entropy_than_ecc_without_shrinking(digit):
    images = DIGITS[digit == LABELS] / np.float32(255)
    aligner = Congealer().fit(images)
    peer = at_unit_scale(ecc_loop(images), (28, 28))
    assert aligner.objective_ == "entropy"
    assert bits(aligner.apply(images)) < bits(warped(images, peer)) < bits(images)
    assert np.log(aligner.transforms_.scale).mean() == pytest.approx(0, abs=0.01)
    assert aligner.converged_.mean() > 0.95
    assert_allclose(aligner.history_[[0, -1]], [bits(images), bits(aligner.apply(images))], 0.05)


def test_dark_ink_congeals_as_light_ink_does():
    light, dark = Congealer().fit(TWOS), Congealer().fit(255 - TWOS)
    gaps = light.transforms_.map_points([13, 13]) - dark.transforms_.map_points([13, 13])
    assert dark.objective_ == "entropy"
    assert np.median(np.abs(gaps)) < 0.02


def test_new_digits_follow_the_funnel_and_strangers_are_flagged():
    aligner, new = Congealer().fit(TWOS[:100]), TWOS[100:] / 255
    gain_from_own_mean = bits(new) - bits(Congealer().fit_transform(new))
    assert bits(new) - bits(aligner.transform(new)) > 0.8 * gain_from_own_mean
    strangers = [np.random.default_rng(0).random((28, 28)), photograph("grass", 14)]
    assert not aligner.align(strangers).converged.any()


def test_bends_take_out_more_than_affine_maps():
    affine, elastic = (Congealer(motion).fit(TWOS[:60]) for motion in ("affine", "elastic"))
    assert elastic.history_[-1] < 0.95 * affine.history_[-1]


@pytest.mark.parametrize("name", ["orl", "rasl_dummy"])
def test_faces_arrive_at_the_same_place_from_another_pose(shared_data, name):
    faces = np.load(shared_data / "faces" / f"{name}.npz")["images"]
    faces = faces[:: len(faces) // 100]
    height, width = faces.shape[1:]
    moves = random_warps(len(faces), 0.5, np.random.default_rng(0), width)
    aligner = Congealer().fit(faces)
    again = aligner.align(warped(faces, moves, cv2.BORDER_REPLICATE))
    points = np.array([[0.3, 0.4], [0.7, 0.4], [0.5, 0.7]]) * (width, height)
    gaps = (moves @ again.transforms).map_points(points) - aligner.transforms_.map_points(points)
    assert np.quantile(np.linalg.norm(gaps, axis=2), 0.9) < 1.5
    assert aligner.objective_ == "least_squares"
    assert aligner.history_[-1] < 0.75 * aligner.history_[0]
    others = [cv2.resize(photograph(n), (width, height)) for n in ("camera", "coins", "rocket")]
    assert not aligner.align(others).converged.any()
    assert aligner.converged_.mean() > 0.95
