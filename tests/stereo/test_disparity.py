"""One opaque layer, through the public function."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import congeal
from benchmarks import stereo_scenes as scenes
from benchmarks.stereo_peer import sgbm
from benchmarks.stereo_scenes import plane_pair, random_texture


def dots(shape=(70, 130), seed=0):
    return random_texture(shape, np.random.default_rng(seed))


@pytest.mark.parametrize("shift", [-16, -7.25, 0, 3.5, 16])
def test_a_shift_is_found_up_to_the_borders_and_the_ends_of_the_range(shift):
    left, right, _ = plane_pair(dots(), shift)
    depth = congeal.disparity(left, right, max_disparity=16, min_disparity=-16)
    assert depth.disparity.dtype == depth.certainty.dtype == np.float32
    assert np.mean(np.abs(depth.disparity - shift) < 0.5) > 0.995
    assert np.median(np.abs(depth.disparity - shift)) < 0.03
    match = np.arange(130) - shift
    assert not depth.valid[:, (match < -1) | (match > 130)].any()
    assert depth.valid[:, (match > 2) & (match < 127)][:, 4:-4].mean() > 0.99


@pytest.mark.parametrize(("across", "down"), [(0.03, 0.02), (-0.02, 0.1), (0.1, 0), (-0.08, 0.01)])
def test_slanted_planes_are_twice_as_exact_as_with_sgbm(across, down):
    scene = scenes.textured_plane(dots((90, 150)), across, down, np.random.default_rng(0))
    found = congeal.disparity(scene.left, scene.right, 48).disparity
    peer = sgbm(scene.left, scene.right, 48)
    assert scene.median_error(found) < min(0.05, scene.median_error(peer) / 2)
    assert scene.bad_share(found) == 0
    assert np.median(np.abs(found - scene.truth)[:, :8]) < 0.5  # Which the right view lacks.


def test_a_depth_edge_is_sharp_and_what_it_hides_is_filled_from_behind():
    left, right, truth = (values.copy() for values in plane_pair(dots(), 4))
    front = dots((30, 40), seed=1)
    left[20:50, 60:100], right[20:50, 44:84], truth[20:50, 60:100] = front, front, 16
    depth = congeal.disparity(left, right, 24)
    assert np.mean(np.abs(depth.disparity - truth) > 1) < 0.01
    assert depth.valid[22:48, 50:58].mean() < 0.05
    assert not depth.certainty[~depth.valid].any()


@pytest.mark.parametrize(
    ("alter", "ratio"),
    [(lambda scene: scene, 0.6), (scenes.stretched, 0.5), (scenes.regraded, 0.5)],
    ids=["plain", "stretched", "regraded"],
)
def test_photographs_have_fewer_bad_pixels_than_with_sgbm(shared_data, alter, ratio):
    pairs = [alter(scenes.middlebury(name)) for name in scenes.MIDDLEBURY]
    ours = [
        s.bad_share(congeal.disparity(s.left, s.right, s.max_disparity).disparity) for s in pairs
    ]
    peer = [s.bad_share(sgbm(s.left, s.right, s.max_disparity)) for s in pairs]
    assert sum(ours) < ratio * sum(peer)


def test_certain_pixels_are_wrong_less_often(shared_data):
    scene = scenes.middlebury("cones")
    depth = congeal.disparity(scene.left, scene.right, 64)
    sure = depth.certainty > np.median(depth.certainty)
    among_sure = scene._replace(scored=scene.scored & sure).bad_share(depth.disparity)
    assert among_sure < scene.bad_share(depth.disparity) / 3


@pytest.mark.parametrize("shift", [-30, 0, 110])
def test_the_range_is_estimated(shift):
    left, right, _ = plane_pair(dots((80, 500)), shift)
    depth = congeal.disparity(left, right)
    assert shift - 20 < depth.min_disparity < shift < depth.max_disparity < shift + 20
    assert np.mean(np.abs(depth.disparity - shift) < 0.5) > 0.99


@pytest.mark.parametrize(
    "convert",
    [
        lambda view: view.astype(np.uint16) * 12 + 1000,
        lambda view: view.astype(">u2"),
        lambda view: view.astype(np.int32) - 300,
        lambda view: view.astype(np.float16),
        lambda view: view.astype(np.float32) * np.float32(1e-40),
        lambda view: view / 255 + 1e9,
        lambda view: np.dstack([view] * 3),
        lambda view: np.dstack([view] * 3 + [np.full_like(view, 255)]),
        np.asfortranarray,
    ],
)
def test_the_pixel_format_does_not_matter(convert):
    views = [(128 + 25 * view).astype(np.uint8) for view in plane_pair(dots(), 4.3, 0.02)[:2]]
    expected = congeal.disparity(*views, 16).disparity
    for left in (views[0], convert(views[0])):
        found = congeal.disparity(left, convert(views[1]), 16).disparity
        assert np.quantile(np.abs(found - expected), 0.9) < 0.02


def test_hot_pixels_do_not_flatten_the_rest():
    left, right, truth = plane_pair(dots(), 5)
    left[30, 40] = right[10, 90] = 1e6
    assert np.mean(np.abs(congeal.disparity(left, right, 16).disparity - truth) < 0.5) > 0.99


@pytest.mark.parametrize("layers", [1, 2])
def test_the_thread_count_does_not_matter(layers):
    left, right, _ = plane_pair(dots((450, 60)), 2, 0.01, 0.02)
    one, three = (congeal.disparity(left, right, 16, 0, layers, n_jobs=jobs) for jobs in (1, 3))
    assert_array_equal(one.disparity, three.disparity)
    assert_array_equal(one.certainty, three.certainty)


@given(st.integers(8, 70), st.integers(8, 70), st.integers(1, 3), st.data())
def test_any_pair_gives_a_dense_map_within_the_range(height, width, layers, data):
    lowest = data.draw(st.integers(1 - width, width - 2))
    highest = data.draw(st.integers(lowest + 1, width - 1))
    views = np.random.default_rng(height).random((2, height, width)) < data.draw(
        st.floats(0.2, 0.8)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "Only")
        depth = congeal.disparity(*views, highest, lowest, layers)
    first = depth.disparity.reshape(layers, height, width)[0]
    assert ((lowest <= first) & (first <= highest)).all()
    assert ((depth.certainty >= 0) & (depth.certainty <= 1)).all()


def test_swapped_views_are_reported():
    left, right, _ = plane_pair(dots(), 9)
    with pytest.warns(UserWarning, match="swapped"):
        congeal.disparity(right, left, 16)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"right": dots((70, 129))}, "differ in size: the left is 130 x 70"),
        ({"left": np.zeros((70, 130))}, "left view is blank"),
        ({"right": np.full((70, 130, 3), (9, 80, 200))}, "right view is blank"),
        ({"left": np.full((70, 130), np.nan)}, "NaN"),
        ({"left": dots((4, 130)), "right": dots((4, 130))}, "too small"),
        ({"max_disparity": 130}, "width"),
        ({"max_disparity": np.nan}, "maximum disparity must be a number"),
        ({"max_disparity": 4, "min_disparity": 9}, "range is empty"),
        ({"max_disparity": -4}, "range is empty"),
        ({"left": dots((8, 3000)), "right": dots((8, 3000)), "max_disparity": 2500}, "too wide"),
        ({"right": dots(seed=1)}, "too little in common"),
        ({"layers": 0}, "layers"),
        ({"layers": 1.5}, "layers"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(congeal.InputError, match=message):
        congeal.disparity(**{"left": dots(), "right": dots()} | changes)
