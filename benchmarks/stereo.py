"""Stereo beside OpenCV's SGBM."""

import tempfile
from functools import partial

import cv2
import numpy as np
from joblib import cpu_count

import congeal
from benchmarks import stereo_scenes as scenes
from benchmarks.data import DATA
from benchmarks.measure import (
    congeal_command,
    in_own_process,
    peak_gigabytes,
    percent,
    seconds,
    show,
)
from benchmarks.stereo_peer import sgbm, sgbm_raw
from benchmarks.stereo_scenes import MIDDLEBURY, Scene, middlebury
from congeal.arrays import Array
from congeal.stereo.opaque import match_opaque
from congeal.stereo.phase import smoothed
from congeal.stereo.views import as_views


def ours(scene: Scene, n_jobs: int | None = None) -> Array:
    return congeal.disparity(scene.left, scene.right, scene.max_disparity, n_jobs=n_jobs).disparity


def peer(scene: Scene) -> Array:
    return sgbm(scene.left, scene.right, scene.max_disparity)


def _compare(title: str, pairs: list[Scene], methods: dict) -> None:
    for name, method in methods.items():
        shares = [scene.bad_share(method(scene)) for scene in pairs]
        each = " ".join(f"{100 * share:5.2f}" for share in shares) if len(shares) <= 5 else ""
        show(f"{title}, {name}", percent(shares), each)


def accuracy() -> None:
    """Bad pixels on the five scenes, as they are and altered, and on unseen rendered ones."""
    methods = {"congeal": ours, "SGBM": peer}
    five = [middlebury(name) for name in MIDDLEBURY]
    estimated = {"range estimated": lambda s: congeal.disparity(s.left, s.right).disparity}
    _compare("Five scenes", five, methods | estimated)
    _compare("Stretched 10%", [scenes.stretched(scene) for scene in five], methods)
    _compare("Gain 0.7, gamma 1.4", [scenes.regraded(scene) for scene in five], methods)
    _compare("Gain 1.2, gamma 0.6", [scenes.regraded(scene, 1.2, 0.6) for scene in five], methods)
    _compare("Rendered", [scenes.rendered(seed) for seed in range(100, 108)], methods)


def phase() -> None:
    """What CCA and phase add to the search, and to the smoothing that comes with them."""
    show("Median error in px (bad pixels, %)", "SGBM", "search", "+ smoothing", "+ CCA, phase")
    pairs = scenes.slanted_planes() | {name: middlebury(name) for name in MIDDLEBURY}
    for name, scene in pairs.items():
        views = as_views(scene.left, scene.right)
        found = match_opaque(*views, 0, scene.max_disparity, None, refine=False)[0]
        maps = peer(scene), found, smoothed(found), ours(scene)
        show(name, *(f"{scene.median_error(m):.3f} ({100 * scene.bad_share(m):.2f})" for m in maps))


def layers() -> None:
    """Both planes within 0.5 px, and how often an opaque surface is given a second layer."""
    rng = np.random.default_rng(100)
    dots = partial(scenes.random_texture, (160, 256), rng)

    def photographs(*names: str) -> list[Array]:
        crops = [scenes.photograph(name)[60:220, 140:396].mean(axis=2) for name in names]
        return [crop / crop.std() for crop in crops]

    def both_right(first: Array, second: Array) -> float:
        left, right, truth, scored = scenes.crossing_planes(first, second, rng)
        found = congeal.disparity(left, right, 8, -8, layers=2).disparity
        return (np.abs(np.sort(found, 0) - np.sort(truth, 0)) <= 0.5).all(axis=0)[scored].mean()

    def second_layer(left: Array, right: Array, max_disparity: int = 32) -> float:
        return congeal.disparity(left, right, max_disparity, layers=2).valid[1].mean()

    def noisy_plane() -> list[Array]:
        views = scenes.plane_pair(dots(), *rng.uniform((3, 0, 0), (9, 0.03, 0.03)))[:2]
        return [view + rng.normal(0, 0.1, view.shape) for view in views]

    for share in (0.5, 0.3, 0.2):
        shares = [both_right((1 - share) * dots(), share * dots()) for _ in range(5)]
        show(f"Crossing planes, mixed {1 - share:.0%} to {share:.0%}", percent(shares))
    for names in (("grass", "gravel"), ("camera", "astronaut"), ("chelsea", "coffee")):
        show(
            f"Photographs: {' + '.join(names)}",
            percent([both_right(*photographs(*names)) for _ in range(3)]),
        )
    show(
        "Second layer on an opaque texture",
        percent([second_layer(*noisy_plane()) for _ in range(5)]),
    )
    five = map(middlebury, MIDDLEBURY)
    shares = [second_layer(scene.left, scene.right, scene.max_disparity) for scene in five]
    show("Second layer on the five scenes", percent(shares))


def speed() -> None:
    """From arrays to a map. SGBM's time leaves out the filling of its holes."""
    pairs = {name: middlebury(name) for name in MIDDLEBURY}
    pairs["motorcycle, doubled"] = scenes.enlarged(pairs["motorcycle"], 2)
    for threads in sorted({1, cpu_count()}):
        cv2.setNumThreads(threads)
        for name, scene in pairs.items():
            own = seconds(partial(ours, scene, threads), 7)
            other = seconds(partial(sgbm_raw, scene.left, scene.right, scene.max_disparity), 7)
            cells = f"{1e3 * own:.1f} ms", f"SGBM {1e3 * other:.1f} ms", f"{own / other:.2f}x"
            show(f"{name}, {threads} threads", *cells)


def command() -> None:
    """The whole command, with the range estimated and every file written."""
    views = [DATA / "stereo" / "motorcycle" / f"{side}.png" for side in ("left", "right")]
    with tempfile.TemporaryDirectory() as folder:
        took = seconds(lambda: congeal_command("stereo", *views, "-o", folder), 2)
    show("congeal stereo, motorcycle", f"{took:.2f} s")


def large() -> None:
    """Six megapixels and 256 disparities, in a process of its own for the sake of peak memory."""
    in_own_process(_large_pair)


def _large_pair() -> None:
    scene = scenes.enlarged(middlebury("motorcycle"), 4.05)._replace(max_disparity=256)
    own = seconds(partial(ours, scene), 1)
    peak = peak_gigabytes()
    other = seconds(partial(sgbm_raw, scene.left, scene.right, 256), 1)
    size = " x ".join(map(str, scene.truth.shape[::-1]))
    show(size, f"{own:.2f} s", f"SGBM {other:.2f} s", f"peak {peak:.2f} GB")
    for name, method in (("congeal", ours), ("SGBM", peer)):
        show(f"More than 4 px wrong, {name}", f"{scene.bad_share(method(scene), 4):.2%}")


CASES = {case.__name__: case for case in (accuracy, phase, layers, speed, command, large)}
