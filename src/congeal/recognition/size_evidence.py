"""Size and height on the line as evidence: o against O, comma against apostrophe.

On a page both are known relative to the line, and always count. Loose crops may come at any
resolution, so there they only settle a tie between like shapes, and only on a shared scale.

An extent is the top and the bottom of some ink, upwards, in an array's last axis.
"""

from dataclasses import dataclass

import numpy as np

from congeal.arrays import Array
from congeal.recognition.examples import Sizes
from congeal.recognition.scoring import Scores

_PENALTY = 1.2  # In log cost: enough to overrule the shapes of twins.
_SURE_MARGIN = 0.3
_FEWEST_TO_SHOW_A_SCALE = 8
_MOST_SCATTER = 0.15
_USUAL_SCATTER = 0.08  # Assumed where there are too few sure matches to measure it.
_HAND_SCATTER = 0.25
_DISCOUNT = 0.7  # How much less size counts in handwriting than in print.
_MARK = 0.6  # Punctuation is shorter than this, in units of the text's size.
# A tight crop of a comma may be the very image of an apostrophe, so only its label can place it.
_MIDDLE_BY_LABEL = {
    mark: middle
    for marks, middle in (("_", -0.2), (",.‚„", 0.03), ("-–—·", 0.4), ("'\"`´‘’“”°^", 0.85))
    for mark in marks
}


@dataclass(frozen=True)
class _Conversion:
    """From the examples' extents to the images': `offset` is NaN where it is not steady."""

    scale: float
    offset: float
    scatter: float

    def __call__(self, extent: Array) -> tuple[Array, Array]:
        """The height and the middle that an image of each example would have."""
        return self.scale * _height(extent), self.scale * extent.mean(axis=-1) + self.offset


def size_costs(
    scores: Scores, examples: Sizes, labels: Array, twins: Array, *, as_collection: bool = False
) -> Array:
    """What to add to each candidate's log cost, (n, k).

    `examples` has the sizes of each candidate's best example, (n, k, ...). `labels` names the
    classes, and `twins` says which have like shapes. In a collection, the scale may be learned
    from the sure matches.
    """
    queries = scores.sizes
    alike = twins[scores.classes[:, :1], scores.classes]
    on_page = np.isfinite(queries.placement.sum(axis=1))
    is_placed = on_page[:, None] & np.isfinite(examples.placement).all(axis=2)
    found = np.where(on_page[:, None], queries.placement, queries.extent)
    given = np.where(is_placed[..., None], examples.placement, examples.extent)

    # What each candidate would measure in the image's own units; NaN until something shows it.
    height, middle, scatter = np.full((3, *alike.shape), np.nan)
    sure = (
        scores.has_ink & (alike.sum(axis=1) == 1) & (scores.margin > _SURE_MARGIN) & as_collection
    )
    for pairs, default in (
        (is_placed, _Conversion(1, 0, _USUAL_SCATTER)),
        (on_page[:, None] & ~is_placed, None),
        (~on_page[:, None] & ~is_placed, None),
    ):
        rows = sure & pairs[:, 0]
        if conversion := _conversion(found[rows], given[rows, 0], default):
            height[pairs], middle[pairs] = conversion(given[pairs])
            scatter[pairs] = conversion.scatter

    is_measured = _for_all_twins(np.isfinite(height), alike)
    guess = _guess(queries, examples, alike, on_page[:, None])
    height, middle = np.where(is_measured, [height, middle], guess)
    # A hand that strays far from its example in shape strays in size too.
    stray = ~on_page[:, None] * _ramp(scores.costs[:, :1], 0.06, 0.16)
    scatter = np.where(is_measured, scatter, _USUAL_SCATTER + _HAND_SCATTER * stray)
    found = found[:, None]
    tallest = np.fmax(np.median(np.nan_to_num(height), axis=1), height[:, 0])
    unit = np.where(on_page, 1, tallest + 1e-6)[:, None]

    size_gap = np.abs(np.log((_height(found) / unit + 0.15) / (height / unit + 0.15)))
    rise_gap = np.abs(found.mean(axis=2) - middle) / unit
    among_twins = np.nan_to_num(np.log1p((size_gap / scatter) ** 2 / 2) / 2)
    among_twins += np.nan_to_num(on_page[:, None] * size_gap / 0.25)
    among_twins += np.nan_to_num(np.maximum(rise_gap - 0.15, 0) / 0.4)
    # Twins share the better one's standing, so that this never favours a third class.
    among_twins -= np.where(alike, among_twins, np.inf).min(axis=1, keepdims=True)
    costs = alike * (1 - _DISCOUNT * stray) * np.minimum(among_twins, 1 + on_page[:, None])

    edge_gap = np.nan_to_num(rise_gap) + np.abs(_height(found) - height) / np.where(
        np.isnan(middle), 1, 2
    )
    costs += (on_page[:, None] & is_measured) * np.nan_to_num(
        _ramp(edge_gap, 0.08 + scatter, 0.45 + 2 * scatter)
    )
    by_label = np.array([_MIDDLE_BY_LABEL.get(label, np.nan) for label in labels.tolist()])
    misplaced = np.abs(queries.placement.mean(axis=1)[:, None] - by_label[scores.classes])
    is_mark = (_height(queries.placement) < _MARK)[:, None] & ~is_placed & np.isnan(middle)
    costs += 2 * is_mark * np.nan_to_num(_ramp(misplaced, 0.18, 0.45))
    return (_PENALTY * costs).astype(np.float32)


def _guess(queries: Sizes, examples: Sizes, alike: Array, on_page: Array) -> Array:
    """The heights and middles, (2, n, k), that follow from an image and its candidates alone."""
    height, middle = _height(examples.extent), examples.extent.mean(axis=2)
    # A like pen or frame shows that two crops have the same pixels.
    same_frame = _for_all_twins(queries.height[:, None] == examples.height, alike)
    same_pen = _for_all_twins(_is_like_pen(queries.pen[:, None], examples.pen), alike)
    loose = np.array(
        [np.where(same_frame | same_pen, height, np.nan), np.where(same_frame, middle, np.nan)]
    )
    # Examples written with one pen share a scale, and the taller ones fill a line.
    one_pen = _for_all_twins(_is_like_pen(examples.pen[:, :1], examples.pen), alike)
    tall = np.quantile(height, 0.8, axis=1, keepdims=True) + 1e-6
    in_lines = np.array([np.where(one_pen, height / tall, np.nan), np.full(alike.shape, np.nan)])
    pixel = (_height(queries.placement) / (_height(queries.extent) + 1e-6))[:, None]
    shift = queries.placement.mean(axis=1, keepdims=True) - pixel * queries.extent.mean(
        axis=1, keepdims=True
    )
    framed = np.array([pixel * height, pixel * middle + shift])
    return np.where(on_page, np.where(same_frame, framed, in_lines), loose)


def _is_like_pen(first: Array, second: Array) -> Array:
    return np.abs(np.log((first + 0.5) / (second + 0.5))) < 0.2


def _conversion(found: Array, given: Array, default: _Conversion | None) -> _Conversion | None:
    """What carries the examples' extents to the images', if it is steady; otherwise `default`."""
    if len(found) < _FEWEST_TO_SHOW_A_SCALE:
        return default
    ratios = np.log((_height(found) + 1e-6) / (_height(given) + 1e-6))
    if (scatter := _scatter(ratios)) > _MOST_SCATTER:
        return default
    scale = float(np.exp(np.median(ratios)))
    offsets = found.mean(axis=1) - scale * given.mean(axis=1)
    tolerance = 0.08 * np.median(_height(found))
    # Crops centred on their ink say nothing about height, however steady they are.
    is_steady = _scatter(offsets) < tolerance < np.ptp(scale * given.mean(axis=1))
    is_steady &= offsets.std() < 0.7 * found.mean(axis=1).std()
    offset = float(np.median(offsets)) if is_steady or default else np.nan
    return _Conversion(scale, offset, max(scatter, 0.015))


def _scatter(values: Array) -> float:
    return float(np.quantile(np.abs(values - np.median(values)), 0.85))


def _height(extent: Array) -> Array:
    return np.maximum(extent[..., 0] - extent[..., 1], 0)


def _for_all_twins(holds: Array, alike: Array) -> Array:
    return np.asarray((holds | ~alike).all(axis=1, keepdims=True))


def _ramp(values: Array, start: Array | float, stop: Array | float) -> Array:
    return np.clip((values - start) / (stop - start), 0, 1)
