"""Connected marks of ink, and their measurements."""

from dataclasses import dataclass

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.jit import kernel

SLANTS = np.array([0.0, 0.1, 0.2, 0.3, 0.4])
_HAIRLINE = 45  # Of 255.


@dataclass(frozen=True)
class Marks:
    """The marks of a page. Mark `i` has the value `i + 1` in `owner`.

    Attributes
    ----------
    ink : (h, w) uint8; 0 on paper.
    owner : (h, w) int32; 0 on paper.
    boxes : (n, 4) int, as x, y, width, height.
    top, bottom : (n,) float, with the skew taken out.
    spans : (n, slants, 2) float. Left and right, with the skew and each of `SLANTS` taken out.
    mass : (n,) float. The amount of ink, in pixels.
    peak : (n,) float. The deepest ink, from 0 to 1.
    crispness : (n,) float. How steeply the ink falls off at the outline.
    outline : (n,) float. The length of the outline, in pixels.
    """

    ink: Array
    owner: Array
    boxes: Array
    top: Array
    bottom: Array
    spans: Array
    mass: Array
    peak: Array
    crispness: Array
    outline: Array

    @property
    def height(self) -> Array:
        return self.bottom - self.top

    @property
    def left(self) -> Array:
        return self.spans[:, 0, 0]

    @property
    def right(self) -> Array:
        return self.spans[:, 0, 1]

    @property
    def middle(self) -> Array:
        return (self.left + self.right) / 2

    def pixels(self, mark: int) -> Array:
        """The points of one mark, (m, 2) int32 as x, y."""
        x, y, width, height = self.boxes[mark]
        inside = np.argwhere(self.owner[y : y + height, x : x + width] == mark + 1)
        return (inside[:, ::-1] + (x, y)).astype(np.int32)

    def are_linked(self, first: int, second: int) -> bool:
        """Whether faint ink, such as a hairline that the threshold lost, joins two marks."""
        points = [self.pixels(first), self.pixels(second)]
        x, y, width, height = cv2.boundingRect(np.vstack(points))
        faint = cv2.dilate(self.ink[y : y + height, x : x + width], np.ones((2, 2))) > _HAIRLINE
        owner = cv2.connectedComponents(faint.astype(np.uint8))[1]
        one, other = (owner[each[:, 1] - y, each[:, 0] - x].max() for each in points)
        return bool(one == other)


def ink_mask(ink: Array, size: float, is_enlarged: bool) -> Array:
    """Threshold after sharpening, which keeps hairlines whole and opens the gaps between glyphs."""
    fine = cv2.GaussianBlur(ink, (0, 0), max(0.5, size / 36))
    coarse = cv2.GaussianBlur(ink, (0, 0), max(1.2, size / 12))
    sharp = cv2.addWeighted(fine, 2.0, coarse, -1.0, 0)
    # In small type, slanting strokes are paler than upright ones, which fill their pixels.
    return cv2.threshold(sharp, 84 if is_enlarged else 100, 1, cv2.THRESH_BINARY)[1]


def usual_height(mask: Array) -> float:
    """The height of a usual glyph, or 0 if there is none. Specks and pictures count little."""
    stats = cv2.connectedComponentsWithStats(mask, connectivity=8)[2][1:]
    width, height, area = stats[:, 2:].T
    compact = (width < 15 * height) & (height < 25 * width) & (height >= 4)
    if not compact.any():
        return 0.0
    height, area = height[compact], area[compact]
    weight = np.minimum(area, np.sort(area)[-min(4, 1 + len(area) // 4)]) ** 0.75
    return weighted_median(height, weight)


def weighted_median(values: Array, weights: Array) -> float:
    """The value with half the weight on either side."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def find_marks(mask: Array, ink: Array, slope: float) -> Marks:
    """Label and measure the connected parts of `mask`."""
    count, owner, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=8)
    extents = np.empty((count, len(SLANTS) + 1, 2))
    extents[..., 0], extents[..., 1] = np.inf, -np.inf
    sums = np.zeros((count, 4))
    _measure(owner, ink, cv2.erode(ink, None), slope, SLANTS, extents, sums)
    mass, peak, fall, outline = sums[1:].T
    extents = extents[1:] + np.array([-0.5, 0.5])
    return Marks(
        ink=ink,
        owner=owner,
        boxes=stats[1:, :4].astype(np.int64),
        top=extents[:, -1, 0].copy(),
        bottom=extents[:, -1, 1].copy(),
        spans=extents[:, :-1],
        mass=mass / 255,
        peak=peak / 255,
        crispness=fall / np.maximum(outline, 1) / 255,
        outline=outline,
    )


@kernel
def _measure(
    owner: Array,
    ink: Array,
    lowest: Array,
    slope: float,
    slants: Array,
    extents: Array,
    sums: Array,
) -> None:
    height, width = owner.shape
    for y in range(height):
        for x in range(width):
            mark = owner[y, x]
            if mark == 0:
                continue
            sums[mark, 0] += ink[y, x]
            sums[mark, 1] = max(sums[mark, 1], ink[y, x])
            is_inside = 0 < x < width - 1 and 0 < y < height - 1
            if (
                is_inside
                and owner[y, x - 1]
                and owner[y, x + 1]
                and owner[y - 1, x]
                and owner[y + 1, x]
            ):
                continue
            sums[mark, 2] += ink[y, x] - lowest[y, x]
            sums[mark, 3] += 1
            along, down = x + slope * y, y - slope * x
            for k in range(len(slants) + 1):
                value = along + slants[k] * down if k < len(slants) else down
                extents[mark, k, 0] = min(extents[mark, k, 0], value)
                extents[mark, k, 1] = max(extents[mark, k, 1], value)
