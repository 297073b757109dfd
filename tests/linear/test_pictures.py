import cv2
import numpy as np
from numpy.testing import assert_allclose

from congeal import PCA
from congeal.operators.bounding_box import normalise_by_box
from congeal.plot import linear as plot
from congeal.sample import load_digits

IMAGES = load_digits()[0][:100, 4:24, 6:22]


def drawn(figure):
    return [np.asarray(axes.images[0].get_array()) for axes in figure.axes]


def letter_f(height, slant=0.0):
    canvas = np.zeros((200, 260), np.uint8)
    outline = np.array(
        [(0, 0), (6, 0), (6, 2), (2, 2), (2, 4), (5, 4), (5, 6), (2, 6), (2, 10), (0, 10)]
    )
    points = outline * height / 10 @ [[1, 0], [slant, 1]] + (height, 20)
    return cv2.fillPoly(canvas, [points.round().astype(np.int32)], 255)


def test_the_box_removes_position_size_and_polarity_and_shear_removes_slant():
    small, large, dark, slanted = letter_f(60), letter_f(120), 255 - letter_f(90), letter_f(90, 0.4)
    plain, sheared = (
        normalise_by_box([large, small, dark, slanted], shear=s) for s in (False, True)
    )
    assert np.abs(plain[1:3] - plain[0]).mean() < 0.02
    assert plain[0][[0, -1]].max(axis=1).min() > 0.9
    assert np.abs(plain[3] - plain[0]).mean() > 0.1
    assert np.abs(sheared[3] - sheared[0]).mean() < 0.02
    assert not normalise_by_box(np.ones((1, 9, 9))).any()


def test_class_means_are_drawn_in_class_order():
    glyphs = [letter_f(60), letter_f(90, 0.4), letter_f(60).T]
    panels = drawn(plot.class_means(glyphs, ["b", "b", "$a"]))
    assert_allclose(panels[1], normalise_by_box(glyphs[:2]).mean(axis=0))
    assert_allclose(panels[2], normalise_by_box(glyphs[2:], shear=True)[0])


def test_eigenimages_and_reconstructions_show_the_model():
    pca = PCA(40).fit(IMAGES)
    assert_allclose(
        drawn(plot.eigenimages(pca)), pca.components_[:16].reshape(16, 20, 16), atol=1e-7
    )
    original, *rebuilt = drawn(plot.reconstructions(pca, IMAGES[0]))
    errors = [np.square(picture - original).sum() for picture in rebuilt]
    assert len(errors) == 14
    assert errors[-1] < errors[7] / 2 < errors[0] / 2
    assert_allclose(plot.spectrum(pca).axes[0].lines[0].get_ydata(), pca.explained_variance_)


def test_each_pixels_covariance_map_lies_at_that_pixels_place():
    natural, arranged = drawn(plot.pixel_covariance(IMAGES))
    assert_allclose(natural, np.cov(IMAGES.reshape(100, -1).T), atol=1e-8)
    row, column = 12, 5
    patch = arranged[row * 20 : (row + 1) * 20, column * 16 : (column + 1) * 16]
    assert_allclose(patch.ravel(), natural[row * 16 + column])
