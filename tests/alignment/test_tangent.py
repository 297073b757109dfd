import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from congeal import InputError, tangent_distance
from congeal.sample import load_digits

DIGITS, LABELS = load_digits()
SOME = DIGITS[:7, 2:26].astype(float)


def tangents(image):
    y, x = np.indices(image.shape)
    slopes = np.gradient(image)
    return [(slope * factor).ravel() for slope in slopes for factor in (1, x, y)]


@pytest.mark.parametrize("two_sided", [False, True])
def test_it_is_the_residual_of_a_plain_regression(two_sided):
    def residual(a, b):
        basis = np.transpose(tangents(a) + tangents(b) * two_sided)
        return np.sqrt(np.linalg.lstsq(basis, (a - b).ravel())[1][0])

    expected = [[residual(a, b) for b in SOME[3:]] for a in SOME[:3]]
    assert_allclose(tangent_distance(SOME[:3], SOME[3:], two_sided=two_sided), expected, 1e-6)
    assert tangent_distance(SOME[0], SOME[3], two_sided=two_sided) == pytest.approx(expected[0][0])


def test_it_is_symmetric_and_falls_as_the_motion_grows():
    motions = ["translation", "rigid", "similarity", "affine", "elastic"]
    tables = np.array([tangent_distance(SOME, SOME, motion=motion) for motion in motions])
    assert_allclose(tables, tables.mT, atol=1e-2)
    assert_allclose(tables.diagonal(axis1=1, axis2=2), 0, atol=1e-2)
    assert (np.diff(tables[:, 0, 1:], axis=0) < 0).all()


def test_a_small_turn_costs_almost_nothing():
    image = ndimage.gaussian_filter(SOME[0], 1.5)
    turned = ndimage.rotate(image, 4, reshape=False)
    assert tangent_distance(image, turned) < 0.15 * np.linalg.norm(image - turned)


def test_it_labels_digits_better_than_pixels():
    examples, queries = DIGITS[:100].astype(float), DIGITS[100:400]
    by_tangent = tangent_distance(queries, examples, blur=0.8).argmin(axis=1)
    by_pixels = ((queries[:, None] - examples) ** 2).sum(axis=(2, 3)).argmin(axis=1)
    right = [(LABELS[nearest] == LABELS[100:400]).mean() for nearest in (by_pixels, by_tangent)]
    assert right[1] > right[0] + 0.05


def test_a_flat_image_has_no_tangents_and_shapes_must_agree():
    distance = tangent_distance(0 * SOME[0], SOME[1], two_sided=False)
    assert distance == pytest.approx(np.linalg.norm(SOME[1]))
    with pytest.raises(InputError, match="differ in shape"):
        tangent_distance(SOME[0], DIGITS[0])
