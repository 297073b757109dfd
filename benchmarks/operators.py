"""Operators learned from pairs, and the learned feature map on its own."""

import tempfile
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.measure import congeal_command, seconds, show
from congeal.operators import LearnedFeatures, PairOperators, normalise
from congeal.operators.patterns import orientation_pairs
from congeal.operators.tuning import angular_orders, position_variation
from congeal.sample import load_digits


@cache
def orientation_operators() -> PairOperators:
    pairs = orientation_pairs()
    return PairOperators(n_components=20, n_jobs=1).fit(pairs.a, pairs.b)


def tensor_orientation(patches, smoothing, sigma):
    """The structure tensor's angle, from gradients that lie wholly inside each patch.

    `smoothing` is applied across each central difference; two taps mean 2 x 2 gradients.
    `sigma` is the deviation of the window that adds the gradients' products.
    """
    taps = len(smoothing)
    kernel = np.outer(smoothing, [-1, 1] if taps == 2 else [-1, 0, 1])
    windows = sliding_window_view(patches, (taps, taps), axis=(1, 2))
    gradient = np.tensordot(windows, kernel + 1j * kernel.T, 2)
    offsets = np.arange(gradient.shape[1]) - (gradient.shape[1] - 1) / 2
    window = np.exp(-(offsets**2 + offsets[:, None] ** 2) / (2 * sigma**2))
    return np.angle(np.tensordot(gradient**2, window, 2)) / 2


def degrees_wrong(estimate, truth):
    """The root-mean-square error in degrees, and its standard error."""
    squares = np.degrees((estimate - truth + np.pi / 2) % np.pi - np.pi / 2) ** 2
    error = np.sqrt(squares.mean())
    return error, squares.std() / np.sqrt(len(squares)) / (2 * error)


def orientation():
    operators, fresh = orientation_operators(), orientation_pairs(random_state=1)
    show("correlations on fresh pairs", operators.correlate(fresh.a, fresh.b)[:10].round(3))
    level, level_fresh = (orientation_pairs(brightness=0, random_state=seed) for seed in (0, 1))
    plain = PairOperators(n_components=10).fit(level.a, level.b)
    show("the same, at one brightness", plain.correlate(level_fresh.a, level_fresh.b)[:10].round(3))
    show("angular orders", angular_orders(operators)[:8])
    show("variation with edge position", f"{position_variation(operators):.1%}")
    pairs = orientation_pairs()
    default = PairOperators().fit(pairs.a, pairs.b).calibrate(pairs.a, pairs.value, np.pi)
    errors = {"learned operators": degrees_wrong(default.measure(fresh.a), fresh.value)}
    for name, smoothing in {"Sobel": [1, 2, 1], "Scharr": [3, 10, 3], "2 x 2": [1, 1]}.items():
        errors[f"structure tensor, {name}, its best window"] = min(
            degrees_wrong(tensor_orientation(fresh.a, smoothing, sigma), fresh.value)
            for sigma in (0.7, 1, 1.5, 2, 3, 100)
        )
    for name, (error, uncertainty) in errors.items():
        show(f"degrees wrong: {name}", f"{error:.2f} ± {uncertainty:.2f}")


def by_outer_products(image, weights):
    """The direct way, in float32, a few rows at a time so that the products stay in cache."""
    windows = sliding_window_view(np.pad(image, 2, "reflect"), (5, 5))
    first, second = np.triu_indices(25)
    responses = np.empty((*image.shape, len(weights)), np.float32)
    for y, row in enumerate(windows):
        patches = row.reshape(-1, 25)
        responses[y] = (patches[:, first] * patches[:, second]) @ weights.T
    return responses


def applying():
    operators = orientation_operators()
    show("one core", "convolutions", "outer products", "ratio")
    for side, count in ((1000, 1), (1000, 2), (1000, 8), (1000, 20), (100, 2), (3000, 2)):
        image = np.random.default_rng(0).random((side, side), np.float32)
        weights = operators.weights()[:count].astype(np.float32)
        ours = seconds(lambda: operators.apply(image, n_components=count), 5)  # noqa: B023
        direct = seconds(lambda: by_outer_products(image, weights), 1, side < 3000)  # noqa: B023
        times = (f"{1e3 * time:.1f} ms" for time in (ours, direct))
        show(f"{side} x {side}, {count} operators", *times, f"{direct / ours:.0f}x")


def learning():
    pairs = orientation_pairs()
    show("fit, 50,000 pairs", f"{seconds(lambda: PairOperators().fit(pairs.a, pairs.b)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        photo = Path(folder, "image.png")
        cv2.imwrite(str(photo), np.random.default_rng(0).integers(0, 256, (1000, 1000), np.uint8))
        arguments = ("operators", "orientation", "--apply", photo, "-o", folder)
        time = seconds(lambda: congeal_command(*arguments), 1)
        show("congeal operators, with a megapixel image", f"{time:.1f} s")


def network():
    features, glyphs = LearnedFeatures(), normalise(load_digits()[0]).images
    for count in (1, 20, 2000):
        time = seconds(lambda: features.transform(glyphs[:count]), 7)  # noqa: B023
        show(f"{count} glyphs, one core", f"{1e6 * time / count:.0f} us each")


CASES = {
    "orientation": orientation,
    "applying": applying,
    "learning": learning,
    "network": network,
}
