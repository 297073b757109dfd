"""Several disparities at a pixel."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import congeal
from benchmarks.stereo_scenes import crossing_planes, middlebury, plane_pair, random_texture

INSIDE = np.s_[..., 16:-16, 32:-16]


def added(weights_by_shift, seed=0, blur=0.6):
    rng = np.random.default_rng(seed)
    views = sum(
        weight * np.array(plane_pair(random_texture((100, 160), rng, blur), shift)[:2])
        for shift, weight in weights_by_shift.items()
    )
    return views + rng.normal(0, views.std() / 10, views.shape)


@pytest.mark.parametrize("limits", [(8, -8), ()], ids=["given", "estimated"])
def test_crossing_planes(limits):
    rng = np.random.default_rng(0)
    textures = (random_texture((160, 256), rng) for _ in range(2))
    left, right, truth, scored = crossing_planes(*textures, rng)
    depth = congeal.disparity(left, right, *limits, layers=2)
    right = (np.abs(np.sort(depth.disparity, 0) - np.sort(truth, 0)) <= 0.5).all(axis=0)
    assert right[scored].mean() > 0.97
    assert np.isnan(depth.disparity[1, :, 124:132]).all()  # Where they meet.


@pytest.mark.parametrize(
    "weights", [{3: 1, 9.5: 0.7}, {12: 1, -2: 0.4}, {1: 1, 7: 0.8, 14.5: 0.65}], ids=str
)
def test_layers_come_strongest_first_and_no_more_than_there_are(weights):
    depth = congeal.disparity(*added(weights), 20, -6, layers=4)
    for layer, shift in zip(depth.disparity, weights, strict=False):
        assert np.mean(np.abs(layer[INSIDE] - shift) < 0.5) > 0.9
    assert depth.valid[len(weights) :].mean() < 0.02
    assert_array_equal(depth.valid[1:], np.isfinite(depth.disparity[1:]))
    assert (np.diff(depth.certainty, axis=0) <= 0).all()


@pytest.mark.parametrize("blur", [0, 0.6, 2])
@pytest.mark.parametrize("shift", [4, 4.5])
def test_an_opaque_texture_keeps_its_one_layer(blur, shift):
    views = added({shift: 1}, blur=blur)
    depth = congeal.disparity(*views, 32, layers=2)
    single = ~depth.valid[1]
    assert single.mean() > 0.98
    assert_array_equal(depth.disparity[0, single], congeal.disparity(*views, 32).disparity[single])


def test_depth_edges_are_not_transparency(shared_data):
    scene = middlebury("cones")
    assert congeal.disparity(scene.left, scene.right, 64, layers=2).valid[1].mean() < 0.02
