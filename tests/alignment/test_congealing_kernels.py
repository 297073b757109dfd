"""The kernels beside plain SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, ndimage

from congeal.alignment import gauss_newton
from congeal.alignment.frame import Frame
from congeal.alignment.pyramids import Pyramids, blurred
from congeal.alignment.search import PoseSearch
from congeal.alignment.templates import Probe, new_fits, summed

FRAME = Frame(24, 37, 2, resizes=True)
IMAGES = np.random.default_rng(0).random((3, 2, 24, 37), np.float32)


def test_samples_and_sums_agree_with_scipy():
    fits = new_fits(np.arange(3), 2)
    fits["matrix"][:, :, :2] += np.random.default_rng(1).normal(0, 0.1, (3, 3, 2))
    y, x = np.indices(FRAME.shape()).reshape(2, -1)
    places = FRAME.to_pixels(fits["matrix"]) @ [x, y, np.ones_like(x)]
    expected = []
    for image, (across, down, depth) in zip(IMAGES, places, strict=True):
        at = [down / depth, across / depth]
        expected.append([ndimage.map_coordinates(p, at, order=1, cval=np.nan) for p in image])
    samples = Probe.at(FRAME, 0, FRAME.points(0), False, -1e-5).sample(IMAGES, fits)
    assert 0.02 < np.isnan(samples).mean() < 0.5
    assert_allclose(samples, np.reshape(expected, (3, -1)), atol=1e-4)

    samples = Probe.at(FRAME, 0, FRAME.points(0), False, -0.5).sample(IMAGES, fits)
    totals, counts = summed(FRAME, 0, IMAGES, fits, False, 1).reshape(2, -1)
    assert_allclose(totals, np.nansum(samples, axis=0), atol=1e-5)
    assert_array_equal(counts, np.isfinite(samples).sum(axis=0))


@pytest.mark.parametrize("wild", [np.nan, np.inf, 1e30])
def test_a_wild_warp_samples_nothing(wild):
    fits = new_fits(np.arange(1), 2)
    fits["matrix"][:, 0, 2] = wild
    assert np.isnan(Probe.at(FRAME, 0, FRAME.points(0), False, 0).sample(IMAGES, fits)).all()


@pytest.mark.parametrize(("halve", "taps"), [(False, [1, 2, 1]), (True, [1, 4, 6, 4, 1])])
def test_smoothing_agrees_with_scipy_and_works_around_gaps(halve, taps):
    weights = np.outer(taps, taps)[None, None] / sum(taps) ** 2
    expected = ndimage.correlate(IMAGES, weights, mode="nearest")[..., :: 1 + halve, :: 1 + halve]
    assert_allclose(blurred(IMAGES, halve), expected, atol=1e-6)
    flat = np.where(IMAGES[0] < 0.02, np.nan, np.float32(5))
    assert_allclose(blurred(flat, halve)[:, 2:-2, 2:-2], 5, rtol=1e-5)


def test_pyramids_standardise_each_image_and_find_flat_ones():
    planes = 1000 + IMAGES * np.array([1, 0, 50], "f4")[:, None, None, None]
    pyramids = Pyramids.empty(FRAME, 3)
    pyramids.put(slice(3), FRAME, planes)
    assert pyramids.blank.tolist() == [False, True, False]
    assert_allclose(planes.std(axis=(1, 2, 3)), [1, 0, 1], atol=1e-3)
    assert_allclose(pyramids.noise[[0, 2]], pyramids.levels[0][[0, 2]].var(axis=(1, 2, 3)), 0.3)


def test_a_small_step_is_the_exponential_of_its_generators():
    step = np.random.default_rng(2).normal(0, 1e-3, (1, 8))
    x, y, turn, size, stretch, shear, *tilt = step[0]
    generator = [[size + stretch, shear - turn, x], [shear + turn, size - stretch, y], [*tilt, 0]]
    fits, deformation = new_fits(np.arange(1), 1), np.empty((1, 8))
    gauss_newton.move(fits, step, 8, deformation)
    assert_allclose(fits["matrix"][0], linalg.expm(generator), atol=1e-5)
    assert_allclose(deformation[:, 2:], step[:, 2:], atol=1e-5)


def test_the_search_finds_a_planted_turn_and_shift():
    frame = Frame(32, 32, 1, resizes=True)
    mean = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(32, 32)), 1.5)
    image = ndimage.shift(np.rot90(mean, -1), (-2, 6), order=0)
    search = PoseSearch(frame, {0: mean[None].astype("f4")}, 3, upright=1, wide=False)
    poses, _ = search.best({0: image[None, None].astype("f4")}, np.arange(1), 5)
    assert_allclose(poses[0, 0], [[0, -1, 6 / 32], [1, 0, -2 / 32], [0, 0, 1]], atol=1e-9)
