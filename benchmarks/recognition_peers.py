"""Other ways to label glyphs from a few examples. Each takes raw images and gives labels."""

import cv2
import numpy as np
from skimage.feature import hog
from sklearn.svm import SVC, LinearSVC

from benchmarks.draws import Draw
from congeal.arrays import Array
from congeal.operators import normalise

_ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-3)


def _frames(draw: Draw) -> list[Array]:
    """The peers get the same normalising by moments as congeal."""
    return [normalise(images, n_jobs=1).images for images in (draw.examples, draw.queries)]


def ecc(draw: Draw) -> Array:
    """The example with the highest correlation after OpenCV's affine ECC alignment."""

    def correlation(example: Array, query: Array) -> float:
        start = np.eye(2, 3, dtype=np.float32)
        try:
            return cv2.findTransformECC(example, query, start, cv2.MOTION_AFFINE, _ECC_STOP)[0]
        except cv2.error:  # It diverged.
            return -1

    examples, queries = _frames(draw)
    scores = [[correlation(example, query) for example in examples] for query in queries]
    return draw.labels[np.argmax(scores, axis=1)]


def template_sweep(draw: Draw) -> Array:
    """OpenCV's matchTemplate over five angles and five scales of each example."""
    examples, queries = _frames(draw)
    poses = [
        cv2.getRotationMatrix2D((15.5, 15.5), angle, scale)
        for angle in np.linspace(-20, 20, 5)
        for scale in np.linspace(0.85, 1.15, 5)
    ]

    def blurred(frame: Array) -> Array:
        return cv2.GaussianBlur(frame, (0, 0), 1)

    templates = [blurred(cv2.warpAffine(one, pose, (32, 32))) for one in examples for pose in poses]
    scores = [
        [cv2.matchTemplate(query, template, cv2.TM_CCOEFF_NORMED).max() for template in templates]
        for query in (np.pad(blurred(query), 3) for query in queries)
    ]
    return draw.labels[np.argmax(scores, axis=1) // len(poses)]


def hog_svm(draw: Draw) -> Array:
    """scikit-image's HOG and a linear support vector machine."""
    examples, queries = ([hog(frame) for frame in frames] for frames in _frames(draw))
    return LinearSVC().fit(examples, draw.labels).predict(queries)


def rbf_svm(draw: Draw) -> Array:
    """scikit-learn's SVC, with its defaults, on the pixels."""
    examples, queries = (x.reshape(len(x), -1) / 255 for x in (draw.examples, draw.queries))
    return SVC().fit(examples, draw.labels).predict(queries)


FEW_EXAMPLES = {"ECC": ecc, "matchTemplate": template_sweep, "HOG + SVM": hog_svm}
