import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import linalg

from congeal import Affine
from congeal.geometry.motions import centring, polar_parts, turns, uprightness, velocities


@given(arrays(float, 6, elements=st.floats(-1, 1)), st.floats(-np.pi, np.pi))
def test_polar_parts_agree_with_scipy_at_every_angle(tangent, turn):
    matrix = Affine.from_parts(rotation=turn) @ Affine.exp(tangent)
    angle, strain = polar_parts(matrix.matrix)
    rotation, stretch = linalg.polar(matrix.linear)
    assert_allclose(turns(angle), rotation, atol=1e-9)
    assert_allclose(linalg.expm(strain), stretch, atol=1e-9)


def test_centring_takes_out_a_common_transform():
    warps = Affine.exp(np.random.default_rng(0).normal(0, 0.15, (30, 6))).matrix
    drifted = warps @ Affine.exp([0.3, -0.9, 0.2, 0.7, 0.1, -0.4]).matrix
    assert_allclose(drifted @ centring(drifted), warps @ centring(warps), atol=1e-3)
    assert np.log(np.linalg.det(drifted @ centring(drifted))).mean() == pytest.approx(0, abs=1e-9)


def test_uprightness_tells_small_turns_from_any():
    assert uprightness(turns(np.linspace(-0.5, 0.5, 20))) == 1
    assert uprightness(turns(np.linspace(-np.pi, np.pi, 20))) == 0


def test_velocities_agree_with_finite_differences():
    x, y = np.random.default_rng(0).normal(size=(2, 5))
    generators = np.zeros((8, 3, 3))
    generators[[0, 1, 6, 7], [0, 1, 2, 2], [2, 2, 0, 1]] = 1
    generators[2:6, :2, :2] = [[0, -1], [1, 0]], np.eye(2), np.diag([1, -1]), [[0, 1], [1, 0]]
    moved = linalg.expm(1e-7 * generators) @ [x, y, np.ones(5)]
    rates = (moved[:, :2] / moved[:, 2:] - [x, y]) / 1e-7
    assert_allclose(np.stack(velocities(x, y, 8, None), axis=1), rates, atol=1e-5)
