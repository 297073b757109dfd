"""Copies of one view under known warps, and how far an alignment is from undoing them."""

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.geometry import Affine


def photograph(name: str, size: int = 64, colour: bool = False) -> Array:
    """A scikit-image photograph, from 0 to 1, shrunk so that a view shows half of its height."""
    import skimage.data

    pixels = getattr(skimage.data, name)().astype(np.float32) / 255
    if pixels.ndim == 3 and not colour:
        pixels = pixels.mean(axis=2)
    zoom = 2 * size / min(pixels.shape[:2])
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=method)


def glyph(image: Array, size: int = 64) -> Array:
    """A uint8 glyph with light ink, from 0 to 1, filling a view, with paper around it."""
    method = cv2.INTER_AREA if len(image) > size else cv2.INTER_LINEAR
    return np.pad(cv2.resize(image / np.float32(255), (size, size), interpolation=method), size)


def letter(character: str, size: int = 64) -> Array:
    """A printed character, as `glyph` gives it."""
    from matplotlib.font_manager import findfont
    from PIL import Image, ImageDraw, ImageFont

    page = Image.new("L", (256, 256))
    font = ImageFont.truetype(findfont("DejaVu Sans"), 190)
    ImageDraw.Draw(page).text((128, 128), character, 255, font, anchor="mm")
    return glyph(np.asarray(page), size)


def random_warps(count: int, severity: float, rng: np.random.Generator, size: int = 64) -> Affine:
    """Exponentials of random generators, about the centre of a view."""
    turn = rng.normal(0, 0.2 * severity, (count, 1)) * [0, -1, 0, 1, 0, 0]
    shift = 3 * size / 64
    deviations = np.tile([0.05, 0.05, shift], 2)
    tangents = turn + severity * rng.normal(size=(count, 6)) * deviations
    centre = Affine.from_parts(shift=np.full(2, (size - 1) / 2))
    return centre @ Affine.exp(tangents) @ centre.inverse()


def views(
    scene: Array,
    warps: Affine,
    shape: tuple[int, int],
    rng: np.random.Generator,
    noise: float = 0.04,
) -> Array:
    """The middle of a scene under each warp, which takes its points into the image, with noise."""
    corner = (np.array(scene.shape[1::-1]) - shape[::-1]) / 2
    to_scene = Affine.from_parts(shift=corner) @ warps.inverse()
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    images = np.empty((len(warps), *shape, *scene.shape[2:]), np.float32)
    for image, matrix in zip(images, to_scene.matrix, strict=True):
        view = cv2.warpPerspective(scene, matrix, shape[::-1], None, flags, cv2.BORDER_REFLECT)
        image[:] = view * rng.uniform(0.7, 1.2) + noise * rng.standard_normal(view.shape, "f4")
    return images


def copies(
    scene: Array, severity: float, seed: int, count: int = 100, size: int = 64
) -> tuple[Array, Affine]:
    """Noisy square views of a scene, and their true warps."""
    rng = np.random.default_rng(seed)
    warps = random_warps(count, severity, rng, size)
    return views(scene, warps, (size, size), rng), warps


def corner_errors(found: Affine, truth: Affine, shape: tuple[int, int] = (64, 64)) -> Array:
    """How far the corners of the frame's middle land from their median over the set, in pixels."""
    corners = (np.array([[1, 1], [3, 1], [3, 3], [1, 3]]) * shape[::-1]) / 4 - 0.5
    in_scene = truth.map_points_back(found.map_points(corners))
    return np.linalg.norm(in_scene - np.median(in_scene, axis=0), axis=2).mean(axis=1)
