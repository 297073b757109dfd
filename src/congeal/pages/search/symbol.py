"""An example, prepared for searching."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.operators.ink import ink_of
from congeal.pages.paper import grey_bytes

SCAN_POINTS = 64
_FIT_POINTS = 128
_INK = 0.35
_SMALLEST_RADIUS = 3


@dataclass(frozen=True)
class Symbol:
    """The ink of an example, in a square frame about its centre, with room for what surrounds it.

    Attributes
    ----------
    ink : (s, s) float32; 1 on paper 0.
    from_example : (3, 3). From pixels of the example to offsets from the frame's centre.
    radius : how far the ink reaches from that centre.
    edges : (n, 4) float32. Points x, y on the outline, and their normals into the ink. The first
        few, however many are taken, are spread over all of its places and directions.
    hull : (k, 2) float32. The convex hull of the ink, as offsets.
    """

    ink: Array
    from_example: Array
    radius: float
    edges: Array
    hull: Array


def example_ink(example: Array, name: str, page_is_light: bool) -> Array:
    """The ink of an example, 0 to 1. If the crop is too tight to tell, the page decides."""
    ink = ink_of(grey_bytes(example).astype(np.float32), 4 if page_is_light else -4)
    count, owner, stats, _ = cv2.connectedComponentsWithStats((ink > _INK).astype(np.uint8))
    if count < 2:
        raise InputError(f"The example {name} is blank: it has no ink to search for.")
    # If the symbol itself is clear of the frame, what the frame cuts through is a neighbour.
    is_cut = np.zeros(count, bool)
    is_cut[np.concatenate([owner[0], owner[-1], owner[:, 0], owner[:, -1]])] = True
    is_cut[0] = False
    area = stats[1:, 4]
    if area[is_cut[1:]].sum() < 0.5 * area[~is_cut[1:]].sum():
        ink[cv2.dilate(is_cut[owner].astype(np.uint8), None) > 0] = 0
    return ink


def prepare(ink: Array, name: str, zoom: float, mirrored: bool) -> Symbol:
    """Frame the ink of an example, `zoom` times its size, and trace its outline."""
    to_frame = np.eye(3)
    if mirrored:
        ink, to_frame[0] = ink[:, ::-1], (-1, 0, ink.shape[1] - 1)
    if zoom != 1:
        ink = np.pad(ink, pad := int(2 / zoom) + 2)
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        ink = cv2.resize(ink, None, fx=zoom, fy=zoom, interpolation=method).clip(0, None)
        ink /= ink.max()
        to_frame = _similarity(zoom, (pad + 0.5) * zoom - 0.5) @ to_frame
    centre, radius = enclosing_circle(ink)
    if radius < _SMALLEST_RADIUS:
        raise InputError(
            f"The example {name} is too small to search for: it must span "
            f"{2 * _SMALLEST_RADIUS + 1} pixels or more, at the scales asked for."
        )
    half = int(1.7 * radius + 8)
    shift = _similarity(1, half - centre)[:2]
    framed = cv2.warpAffine(np.ascontiguousarray(ink), shift, (2 * half + 1,) * 2)
    hull = (cv2.convexHull(_inked(ink)).reshape(-1, 2) - centre).astype(np.float32)
    return Symbol(
        framed, _similarity(1, -centre) @ to_frame, radius + 1, _edges(framed, radius), hull
    )


def enclosing_circle(ink: Array) -> tuple[Array, float]:
    """The centre, to the nearest pixel, and the radius of the least circle round the ink."""
    centre, radius = cv2.minEnclosingCircle(_inked(ink))
    return np.rint(centre), radius


def _inked(ink: Array) -> Array:
    return cv2.findNonZero((ink > _INK).astype(np.uint8))


def _similarity(scale: float, shift: Array | float) -> Array:
    matrix = np.diag([scale, scale, 1.0])
    matrix[:2, 2] = shift
    return matrix


def _edges(ink: Array, radius: float) -> Array:
    smooth = cv2.GaussianBlur(ink, (0, 0), 0.7)
    dx, dy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    strength = np.hypot(dx, dy)  # The last digit of cv2.magnitude varies from call to call.
    y, x = np.nonzero(strength > 0.25 * strength.max())
    here = strength[y, x]
    normal = np.column_stack([dx[y, x], dy[y, x]]) / here[:, None]
    points = np.column_stack([x, y]).astype(np.float32)
    behind, ahead = (
        map_coordinates(strength, (points + side * normal).T[::-1], order=1) for side in (-1, 1)
    )
    crest = np.flatnonzero((here >= behind) & (here > ahead))
    offset = (behind - ahead)[crest] / (2 * (behind + ahead - 2 * here)[crest])
    points = points[crest] + offset[:, None] * normal[crest] - len(ink) // 2
    edges = np.hstack([points, normal[crest]])
    # Farthest-point order, in place and direction, gives small details their share of the points.
    features = edges * [1, 1, 0.15 * radius, 0.15 * radius]
    order, distance = [], np.square(points).sum(axis=1) + 1e9
    for _ in range(min(_FIT_POINTS, len(edges))):
        order.append(distance.argmax())
        distance = np.minimum(distance, np.square(features - features[order[-1]]).sum(axis=1))
    return np.ascontiguousarray(edges[order], np.float32)
