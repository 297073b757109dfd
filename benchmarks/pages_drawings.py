"""Drawings with symbols planted at known poses, among look-alikes and crossing lines."""

from dataclasses import dataclass

import cv2
import numpy as np

from benchmarks.pages_text import spoil
from congeal.arrays import Array

# A shape is a list of strokes. A stroke is a path of complex points, and whether it is filled.
Shape = list[tuple[Array, bool]]


def path(*points: complex, filled: bool = False) -> Shape:
    return [(np.array(points, complex), filled)]


def ring(radius: float, centre: complex = 0, filled: bool = False) -> Shape:
    return path(*(centre + radius * np.exp(2j * np.pi * np.arange(49) / 48)), filled=filled)


_BOW = path(-0.9 - 0.45j, 0.9 + 0.45j, 0.9 - 0.45j, -0.9 + 0.45j, -0.9 - 0.45j)
_STEM = path(0, -0.8j) + path(-0.35 - 0.8j, 0.35 - 0.8j)
_VANE = path(-0.5 - 0.85j, 1, -0.5 + 0.85j)
_BOX = path(-0.7 - 0.7j, 0.7 - 0.7j, 0.7 + 0.7j, -0.7 + 0.7j, -0.7 - 0.7j)
_ARROW = path(-0.5 - 0.55j, 0.45, -0.5 + 0.55j, -0.5 - 0.55j, filled=True) + path(-1, 1)
_BAR = path(0.45 - 0.55j, 0.45 + 0.55j)
_DIAGONAL = path(-0.7 - 0.7j, 0.7 + 0.7j)

# The first of each family is sought. The others lack a part, have one more, or have it elsewhere.
FAMILIES: dict[str, list[Shape]] = {
    "valve": [
        _BOW + _STEM,
        _BOW,
        _BOW + _STEM + ring(0.2, 0, True),
        _BOW + _STEM[:1] + ring(0.2, -1j),
    ],
    "pump": [
        ring(1) + _VANE,
        ring(1),
        ring(1) + _VANE + path(-0.5 - 0.85j, -0.5 + 0.85j),
        ring(1) + _BOX,
    ],
    "diode": [
        _ARROW + _BAR,
        _ARROW,
        path(*_ARROW[0][0]) + _ARROW[1:] + _BAR,
        _ARROW + _BAR + path(0.75 - 0.55j, 0.75 + 0.55j),
    ],
    "switch box": [
        _BOX + _DIAGONAL + ring(0.14, 0.3 - 0.3j, True),
        _BOX + _DIAGONAL,
        _BOX + _DIAGONAL + ring(0.14, 0.3 - 0.3j, True) + ring(0.14, -0.3 + 0.3j, True),
        _BOX + _DIAGONAL + path(-0.7 + 0.7j, 0.7 - 0.7j),
    ],
    "gauge": [
        ring(1) + path(0, 0.75),
        ring(1),
        ring(1) + path(-0.75j, 0, 0.75),
        ring(1) + path(0, 0.75) + path(-1, -1.5),
    ],
}


@dataclass(frozen=True)
class Drawing:
    """A sheet; an example of each shape; and the shape, centre and pose of each symbol on it."""

    image: Array
    examples: list[Array]
    kind: Array
    centre: Array
    pose: Array


def draw(ink: Array, shape: Shape, centre: complex, pose: complex, pen: int) -> None:
    """Add a shape to a uint8 image of ink; `pose` scales and turns it."""
    for points, filled in shape:
        placed = (centre + pose * points) * 16
        corners = [np.column_stack([placed.real, placed.imag]).round().astype(np.int32)]
        if filled:
            cv2.fillPoly(ink, corners, 255, cv2.LINE_AA, 4)
        cv2.polylines(ink, corners, False, 255, pen, cv2.LINE_AA, 4)


def drawing(
    shapes: list[Shape],
    size: tuple[int, int] = (4000, 3000),
    count: int = 200,
    *,
    radius: int = 28,
    pen: int = 2,
    lines: int = 120,
    rotate: bool = True,
    blur: float = 0.7,
    noise: float = 8.0,
    seed: int = 0,
) -> Drawing:
    """Plant `count` of the first shape and as many of the others, at scales of 0.8 to 1.25.

    Of the `lines`, a half are aimed through a symbol, and one in five is an arc.
    """
    rng = np.random.default_rng(seed)
    width, height = size
    pitch = int(4.2 * radius)
    slots = np.add.outer(
        np.arange(pitch, width - pitch, pitch), 1j * np.arange(pitch, height - pitch, pitch)
    )
    kind = np.r_[np.zeros(count, int), 1 + np.arange(count) % (len(shapes) - 1)]
    centre = rng.choice(slots.ravel(), len(kind), replace=False)
    centre += rng.uniform(-0.4, 0.4, (len(kind), 2)) @ [radius, radius * 1j]
    pose = rng.uniform(0.8, 1.25, len(kind)) * np.exp(2j * np.pi * rng.random(len(kind)) * rotate)
    ink = np.zeros((height, width), np.uint8)
    for k, place, turn in zip(kind, centre, pose, strict=True):
        draw(ink, shapes[k], place, turn * radius, pen)
    for line in range(lines):
        through = rng.choice(centre) if line % 2 else rng.random(2) @ [width, height * 1j]
        through += rng.normal(0, 0.4, 2) @ [radius, radius * 1j]
        bend = rng.uniform(6, 30) * radius
        arc = 1j * bend * (np.exp(1j * np.linspace(-1, 1, 99)) - 1)
        shape = path(*arc) if line % 5 == 0 else path(-width, width)
        draw(ink, shape, through, np.exp(2j * np.pi * rng.random()), rng.integers(1, pen + 2))
    examples = []
    for shape in shapes:
        example = np.zeros((2 * (half := int(1.6 * radius)) + 1,) * 2, np.uint8)
        draw(example, shape, half + half * 1j, radius, pen)
        examples.append(spoil(example / np.float32(255), rng, blur, noise, 0))
    return Drawing(
        spoil(ink / np.float32(255), rng, blur, noise, 0.2), examples, kind, centre, pose
    )


def f1_score(found: Array, truth: Array, reach: float) -> float:
    """F1 of complex centres. Each true symbol may be claimed once, from within `reach`."""
    if len(found) == 0:
        return 0.0
    distance = np.abs(found[:, None] - truth)
    claimed = np.unique(distance.argmin(axis=1)[distance.min(axis=1) < reach])
    return 2 * len(claimed) / (len(found) + len(truth))


def centres(hits: object, example: Array) -> Array:
    """Where the middle of an example lands in each hit."""
    middle = np.r_[(np.array(example.shape[::-1]) - 1) / 2, 1]
    return hits.transforms.matrix[:, :2] @ middle @ [1, 1j]


def sweep(image: Array, example: Array, shrink: int, angles: int, scales: int) -> Array:
    """The peer: `cv2.matchTemplate` at every pose. The centres of its peaks, best first."""
    page = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    middle = (len(example) - 1) / 2
    reach = np.abs(np.argwhere(example < 128) @ [1, 1j] - middle * (1 + 1j)).max() + 2
    best = np.zeros(page.shape, np.float32)
    for scale in np.geomspace(0.8, 1.25, 2 * scales + 1)[1::2]:
        half = int(np.ceil(scale * reach / shrink))
        side = (2 * half + 1) * shrink
        for angle in np.arange(angles) * 360 / angles:
            turn = cv2.getRotationMatrix2D((middle, middle), angle, scale)
            turn[:, 2] += (side - 1) / 2 - middle
            posed = cv2.warpAffine(example, turn, (side, side), borderMode=cv2.BORDER_REPLICATE)
            posed = cv2.resize(posed, (2 * half + 1,) * 2, interpolation=cv2.INTER_AREA)
            inner = best[half:-half, half:-half]
            np.maximum(inner, cv2.matchTemplate(page, posed, cv2.TM_CCOEFF_NORMED), out=inner)
    window = np.ones((2 * int(reach / shrink) + 1,) * 2, np.uint8)
    y, x = np.nonzero((best == cv2.dilate(best, window)) & (best > 0.3))
    order = np.argsort(-best[y, x])
    return ((x + 1j * y + 0.5 + 0.5j) * shrink - 0.5 - 0.5j)[order]


def best_f1(found: Array, truth: Array, reach: float) -> float:
    """F1 of centres that are sorted by score, at the threshold that hindsight would choose."""
    is_right = np.abs(found[:, None] - truth).min(axis=1) < reach
    return float((2 * is_right.cumsum() / (np.arange(1, len(found) + 1) + len(truth))).max())
