"""What a search returns, and the competition between matches for each place."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy.spatial import KDTree

from congeal.arrays import Array
from congeal.geometry.transforms import Affine
from congeal.pages.glyphs import BOX_COLUMNS

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Hits:
    """The occurrences of examples on a sheet, best first.

    Attributes
    ----------
    boxes : (n, 4) int. The x, y, width and height of each symbol's ink on the sheet.
    score : (n,) float. 1, less the share of the example's ink that is missing or extra.
    transforms : an `Affine` of shape (n,), from pixels of the example to pixels of the sheet.
    example : (n,) int. Which example matched, in the order given.
    label : (n,). That example's name, or its number if the examples have no names.
    """

    boxes: Array
    score: Array
    transforms: Affine
    example: Array
    label: Array

    def __len__(self) -> int:
        return len(self.score)

    def __repr__(self) -> str:
        return f"<Hits: {len(self)}>"

    def to_frame(self) -> "pd.DataFrame":
        """One row a hit. The example is mirrored, then turned clockwise by `angle` degrees."""
        import pandas as pd

        linear = self.transforms.linear
        pose = {
            "angle": np.degrees(np.arctan2(-linear[:, 0, 1], linear[:, 1, 1])),
            "scale": self.transforms.scale,
            "mirrored": np.linalg.det(linear) < 0,
        }
        box = dict(zip(BOX_COLUMNS, self.boxes.T, strict=True))
        return pd.DataFrame({"label": self.label} | box | {"score": self.score} | pose)


@dataclass(frozen=True)
class Match:
    """An example that fits somewhere: by `matrix`, with its ink's convex `hull` on the page."""

    example: int
    mismatch: float
    hidden: float
    matrix: Array
    hull: Array

    @property
    def rank(self) -> float:
        """Lower wins.

        Among equal fits, that is the one which borrows the fewest strokes from lines on the page,
        then the one that covers more, then the plainest pose.
        """
        cover = cv2.contourArea(self.hull) + cv2.arcLength(self.hull, True)
        growth = np.linalg.det(self.matrix)
        angle = np.arctan2(-self.matrix[0, 1], self.matrix[1, 1])
        oddness = 0.02 * abs(np.log(abs(growth))) + 0.001 * (abs(angle) + 4 * (growth < 0))
        return self.mismatch + 0.06 * self.hidden - 0.02 * np.log(cover) + oddness


def as_hits(matches: list[Match], labels: Array, shape: tuple[int, ...]) -> Hits:
    """The matches that win their places on a page of this shape, best first."""
    matches = sorted(_winners(matches), key=lambda match: match.mismatch)
    corners = np.array([(match.hull.min(axis=0), match.hull.max(axis=0) + 1) for match in matches])
    corners = np.rint(corners).reshape(-1, 2, 2).clip(0, shape[::-1]).astype(np.int64)
    numbers = np.array([match.example for match in matches], np.int64)
    return Hits(
        boxes=np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]]),
        score=1 - np.array([match.mismatch for match in matches]),
        transforms=Affine(np.array([match.matrix for match in matches]).reshape(-1, 3, 3)),
        example=numbers,
        label=labels[numbers],
    )


def _winners(matches: list[Match]) -> list[Match]:
    """Of matches that cover the same ink, keep the best."""
    if not matches:
        return []
    matches = sorted(matches, key=lambda match: match.rank)
    frames = [cv2.minAreaRect(match.hull) for match in matches]
    frames = [(centre, (width + 2, height + 2), angle) for centre, (width, height), angle in frames]
    corners = [cv2.boxPoints(frame) for frame in frames]
    areas = [width * height for _, (width, height), _ in frames]
    centres = KDTree([frame[0] for frame in frames])
    reach = max(max(frame[1]) for frame in frames)
    is_beaten = np.zeros(len(matches), bool)
    for k in range(len(matches)):
        for other in [] if is_beaten[k] else centres.query_ball_point(frames[k][0], reach):
            if other > k and not is_beaten[other]:
                shared = cv2.intersectConvexConvex(corners[k], corners[other])[0]
                is_same = np.abs(np.subtract(frames[k][0], frames[other][0])).max() < 2
                is_beaten[other] = is_same or shared > 0.6 * min(areas[k], areas[other])
    return [match for match, beaten in zip(matches, is_beaten, strict=True) if not beaten]
