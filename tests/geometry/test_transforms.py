import pickle

import cv2
import numpy as np
import pytest
import scipy.linalg
import skimage.transform
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import congeal
from congeal.errors import InputError
from congeal.geometry import Affine, Projective

tangents = arrays(float, (4, 6), elements=st.floats(-1.2, 1.2))
POINTS = np.array([[0.0, 0.0], [7.0, 1.0], [-2.0, 5.0]])


@given(tangents)
def test_exp_agrees_with_scipy_and_log_undoes_it(vectors):
    vectors = vectors * [1, 1, 100, 1, 1, 100]
    generators = np.pad(vectors.reshape(-1, 2, 3), [(0, 0), (0, 1), (0, 0)])
    assert_allclose(Affine.exp(vectors).matrix, scipy.linalg.expm(generators), atol=1e-9)
    assert_allclose(Affine.exp(vectors).log(), vectors, atol=1e-8)


@given(tangents, tangents)
def test_group_laws(first, second):
    a, b = Affine.exp(first), Affine.exp(second)
    assert_allclose((a @ b).map_points(POINTS), a.map_points(b.map_points(POINTS)), atol=1e-9)
    assert_allclose(a.inverse().matrix, Affine.exp(-first).matrix, atol=1e-9)
    assert_allclose(a.map_points_back(a.map_points(POINTS)) - POINTS, 0, atol=1e-9)


@pytest.mark.parametrize("angle", [0, 1e-12, 1, np.pi - 1e-7, np.pi, -np.pi + 1e-7])
def test_log_holds_from_the_identity_to_a_half_turn(angle):
    turn = Affine.from_parts(shift=(3, -8), rotation=angle, scale=1.5)
    assert_allclose(Affine.exp(turn.log()).matrix, turn.matrix, atol=1e-8)
    assert_allclose([turn.rotation, turn.scale], [angle, 1.5], atol=1e-9)


@pytest.mark.parametrize("diagonal", [(-1, 1, 1), (-1, -2, 1), (0, 1, 1)])
def test_a_missing_logarithm_is_an_error(diagonal):
    with pytest.raises(InputError, match="logarithm"):
        Affine(np.diag(diagonal)).log()


def test_opencv_and_skimage_warp_alike():
    image = cv2.GaussianBlur(np.random.default_rng(0).random((30, 50), np.float32), None, 2)
    move = Affine.from_parts(shift=(2, 1), rotation=0.1, centre=(25, 15))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    by_opencv = cv2.warpAffine(image, move.to_opencv(), (50, 30), flags=flags)
    by_skimage = skimage.transform.warp(image, move.to_skimage(), order=1)
    assert_allclose(by_opencv[8:-8, 8:-8], by_skimage[8:-8, 8:-8], atol=1e-3)
    assert_allclose(move.to_skimage()(POINTS), move.map_points(POINTS))
    assert_array_equal(Affine.from_skimage(move.to_skimage()).matrix, move.matrix)
    assert_array_equal(Affine.from_opencv(move.to_opencv()).matrix, move.matrix)


def test_homographies_compose_with_affine_transforms():
    tilt = Projective([[2, 0, 2], [0, 2, 4], [0.02, 0.01, 2]])
    both = Affine.from_parts(rotation=[0.1, 0.2]) @ tilt
    assert type(both) is Projective
    assert_allclose(both[1].map_points(POINTS), both.to_skimage()[1](POINTS))
    with pytest.raises(InputError, match="last row"):
        Affine(tilt.matrix)


def test_transforms_are_values(tmp_path):
    matrix = np.tile(np.eye(3), (2, 5, 1, 1))
    batch = Affine(matrix)
    matrix[..., 0, 2] = 9
    assert (batch.shift == 0).all()
    assert (batch[1].shape, batch[:, 2:4].shape, batch[..., 0].shape) == ((5,), (2, 2), (2,))
    assert batch.map_points([1, 2]).shape == (2, 5, 2)
    congeal.save(batch, tmp_path / "batch")
    for copy in (batch, congeal.load(tmp_path / "batch"), pickle.loads(pickle.dumps(batch))):
        assert_array_equal(copy.matrix, batch.matrix)
        with pytest.raises(ValueError, match="read-only"):
            copy.matrix[0, 0, 0, 0] = 2
