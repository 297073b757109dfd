"""Stereo pairs with known disparity: Middlebury's, and rendered ones."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from benchmarks.data import DATA
from congeal.arrays import Array
from congeal.images import read_image

MIDDLEBURY = {"tsukuba": 16, "venus": 32, "teddy": 64, "cones": 64, "motorcycle": 64}
PHOTOGRAPHS = ("astronaut", "brick", "camera", "chelsea", "coffee", "grass", "gravel", "rocket")


class Scene(NamedTuple):
    left: Array
    right: Array
    truth: Array
    scored: Array
    max_disparity: int

    def bad_share(self, disparity: Array, tolerance: float = 1) -> float:
        """The share of scored pixels that are more than `tolerance` pixels wrong."""
        return float(np.mean(~(np.abs(disparity - self.truth)[self.scored] <= tolerance)))

    def median_error(self, disparity: Array) -> float:
        return float(np.median(np.abs(disparity - self.truth)[self.scored]))


def middlebury(name: str) -> Scene:
    folder = DATA / "stereo" / name
    with np.load(folder / "disparity.npz") as arrays:
        truth = arrays["disparity"]
    scored = np.isfinite(truth)
    if (folder / "nonocc.png").exists():
        scored &= cv2.imread(str(folder / "nonocc.png"), cv2.IMREAD_GRAYSCALE) == 255
    left, right = (read_image(folder / f"{side}.png") for side in ("left", "right"))
    return Scene(left, right, truth, scored, MIDDLEBURY[name])


def photograph(name: str) -> Array:
    """One of scikit-image's photographs, as float32 RGB."""
    from skimage import data

    pixels = getattr(data, name)().astype(np.float32)
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)


def random_texture(shape: tuple[int, int], rng: np.random.Generator, blur: float = 0.6) -> Array:
    texture = ndimage.gaussian_filter(rng.standard_normal(shape), blur)
    return texture / texture.std()


def plane_pair(texture: Array, offset: float, across: float = 0, down: float = 0) -> tuple:
    """Left view, right view and truth for a plane of disparity `offset + across x + down y`."""
    y, x = np.indices(texture.shape)
    source = (x + offset + down * y) / (1 - across)
    right = ndimage.map_coordinates(texture, [y, source], order=5, mode="grid-wrap")
    return texture, right, offset + across * x + down * y


def textured_plane(texture: Array, across: float, down: float, rng: np.random.Generator) -> Scene:
    """An 8-bit pair with a contrast of 40 levels and noise of 2, scored away from the border."""
    texture = 128 + 40 * (texture - texture.mean()) / texture.std()
    *views, truth = plane_pair(texture, 14.3, across, down)
    noisy = ((view + rng.normal(0, 2, view.shape)).clip(0, 255).round() for view in views)
    left, right = (np.dstack([view.astype(np.uint8)] * 3) for view in noisy)
    scored = np.zeros(truth.shape, bool)
    scored[8:-8, 40:-8] = True
    return Scene(left, right, truth, scored, 48)


def slanted_planes() -> dict[str, Scene]:
    rng = np.random.default_rng(100)
    planes = {
        "fine noise": (random_texture((200, 300), rng), 0.03, 0.02),
        "coarse noise": (random_texture((200, 300), rng, 1.5), 0.08, -0.05),
        "gravel": (photograph("gravel")[:200, :300, 0], -0.02, 0.1),
        "cat": (photograph("chelsea")[:200, :300, 1], 0.02, 0.01),
    }
    return {f"plane, {name}": textured_plane(*plane, rng) for name, plane in planes.items()}


def enlarged(scene: Scene, factor: float) -> Scene:
    def resized(values: Array, interpolation: int = cv2.INTER_NEAREST_EXACT) -> Array:
        return cv2.resize(values, None, fx=factor, fy=factor, interpolation=interpolation)

    left, right = (resized(view, cv2.INTER_CUBIC) for view in (scene.left, scene.right))
    truth, scored = factor * resized(scene.truth), resized(scene.scored.view(np.uint8)) > 0
    return Scene(left, right, truth, scored, round(factor * scene.max_disparity))


def crossing_planes(first: Array, second: Array, rng: np.random.Generator) -> tuple:
    """Two added textures, from -5 to 5 px and from 5 to -5, at 20 dB; the truths; what to score."""
    slope = 10 / (first.shape[1] - 1)
    planes = plane_pair(first, -5, slope), plane_pair(second, 5, -slope)
    left, right = (planes[0][side] + planes[1][side] for side in (0, 1))
    left, right = (view + rng.normal(0, view.std() / 10, view.shape) for view in (left, right))
    truth = np.array([plane[2] for plane in planes])
    scored = np.zeros(first.shape, bool)
    scored[16:-16, 16:-16] = True
    return left, right, truth, scored & (np.abs(truth[0] - truth[1]) >= 2)


def stretched(scene: Scene, factor: float = 1.1) -> Scene:
    """The right view widened about its right edge, which keeps disparities positive."""
    y, x = np.indices(scene.truth.shape, np.float32)
    edge = x.max()
    right = cv2.remap(scene.right, edge + (x - edge) / np.float32(factor), y, cv2.INTER_CUBIC)
    match = edge + (x - scene.truth - edge) * factor
    top = scene.max_disparity * factor + (factor - 1) * edge
    return Scene(scene.left, right, x - match, scene.scored & (match >= 0), 16 * int(top / 16 + 1))


def regraded(scene: Scene, gain: float = 0.7, gamma: float = 1.4) -> Scene:
    right = np.clip(255 * gain * (scene.right / 255) ** gamma, 0, 255)
    return scene._replace(right=right.round().astype(np.uint8))


def rendered(seed: int, height: int = 300, width: int = 420) -> Scene:
    """A wall, a floor and curved, slanted or thin objects, some almost plain, seen by two cameras.

    Even seeds score the pixels that both views see, and odd seeds score all.
    """
    rng = np.random.default_rng(seed)
    top = (24, 48, 64, 96)[seed // 2 % 4]
    y, x = np.indices((2 * height, 2 * width), np.float32) / np.float32(2) - np.float32(0.25)
    views, depths = np.zeros((2, *x.shape, 3), np.float32), np.full((2, *x.shape), -1, np.float32)
    for number in range(18):
        surface, covers = _surface(number, top, height, width, rng)
        paint = _paint(rng)
        source = x + surface(x, y)
        for _ in range(5):
            source = x + surface(source, y)
        for view, depth, column in zip(views, depths, (x, source), strict=True):
            near = np.clip(surface(column, y), 1, top - 1)
            front = covers(column, y) & (near > depth) & (surface(column, y) == near) | (
                number == 0
            )
            view[front], depth[front] = paint(column, y)[front], near[front]
    truth, seen_by_right = (depth[::2, ::2] for depth in depths)
    centred = cv2.resize(depths[0], (width, height), interpolation=cv2.INTER_AREA)
    truth = np.where(np.abs(centred - truth) < 0.25, centred, truth)
    match = np.rint(np.arange(width) - truth).astype(int)
    visible = (match >= 0) & (np.take_along_axis(seen_by_right, match.clip(0), 1) < truth + 1)
    camera = rng.uniform((0.6, 0.7, 0), (1.3, 2.0, 0.8))
    left, right = (_photographed(view, *camera, rng) for view in views)
    return Scene(left, right, truth, visible | bool(seed % 2), top)


def _surface(number: int, top: int, height: int, width: int, rng: np.random.Generator) -> tuple:
    """Functions of the left view's (x, y): the disparity, and whether the surface is there."""
    cx, cy, turn, phase = map(float, rng.uniform(0, (width, height, np.pi, 6)))
    across, down = map(float, rng.normal(0, top / 1000, 2))
    level, bulge = top * rng.uniform(0.3, 0.85), top * rng.uniform(0, 0.05) * (number % 2)
    long, short = rng.uniform(25, 90), rng.uniform(1.5, 5) if number > 13 else rng.uniform(12, 55)
    if number == 0:
        cx, cy, level, across, down = width / 2, height / 2, 0.25 * top, across / 4, down / 4
    if number == 1:
        down, across, bulge = top * 0.0005 * 16 ** rng.uniform(), across / 4, 0
        cy, level = height, min(0.9 * top, 0.3 * top + 60 * down)

    def surface(x: Array, y: Array) -> Array:
        wave = np.sin(x / 25 + phase) * np.sin(y / 25 + turn)
        return level + across * (x - cx) + down * (y - cy) + bulge * wave

    def covers(x: Array, y: Array) -> Array:
        cos, sin = float(np.cos(turn)), float(np.sin(turn))
        u, v = ((x - cx) * cos + (y - cy) * sin) / long, ((y - cy) * cos - (x - cx) * sin) / short
        if number % 3:
            return (np.maximum(np.abs(u), np.abs(v)) < 1) | (number == 1)
        return np.hypot(u, v) < 1 + 0.25 * np.sin(5 * np.arctan2(v, u) + phase)

    return surface, covers


def _paint(rng: np.random.Generator):
    picture = photograph(rng.choice(PHOTOGRAPHS))
    contrast = rng.choice([0.15, 0.4, 0.7, 1.0])
    grain = cv2.resize(photograph(rng.choice(["grass", "gravel"])), picture.shape[1::-1]) - 120
    tint = rng.uniform(60, 180) + rng.normal(0, 18, 3) + grain * rng.choice([0.02, 0.05, 0.12])
    picture = (contrast * (picture - picture.mean((0, 1))) + tint).astype(np.float32)
    zoom, dx, dy = map(float, rng.uniform((0.7, 0, 0), (1.8, 500, 500)))

    def paint(x: Array, y: Array) -> Array:
        colours = cv2.remap(
            picture, zoom * x + dx, zoom * y + dy, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
        return colours + np.float32(rng.normal(0, 1.5))  # No real surface is quite matt.

    return paint


def _photographed(
    view: Array, blur: float, noise: float, stripes: float, rng: np.random.Generator
) -> Array:
    """With a lens's blur and fall-off, imperfect rectification, and a colour sensor's faults."""
    view = cv2.GaussianBlur(view, (0, 0), blur)
    view += np.float32(rng.uniform(0, 0.5)) * (np.roll(view, rng.choice([-1, 1]), axis=0) - view)
    view = cv2.resize(view, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    grey = view.mean(axis=2, keepdims=True)
    view = grey + cv2.GaussianBlur(view - grey, (0, 0), 0.7)
    x = np.arange(view.shape[1])[:, None]
    view = view * rng.normal(1, 0.015, 3) * (1 - 0.15 * (x / x.max() - 0.5) ** 2)
    view += rng.normal(0, noise, view.shape) + stripes * (x % 2)
    return view.clip(0, 255).round().astype(np.uint8)
