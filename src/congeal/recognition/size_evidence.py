"""Size and height on the line as evidence: o against O, comma against apostrophe.

On a page both are known relative to the line, and always count. Loose crops may come at any
resolution, so there they only settle a tie between like shapes, and only on a shared scale.

An extent is the top and the bottom of some ink, upwards, in an array's last axis.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from congeal.arrays import Array
from congeal.recognition.examples import Sizes
from congeal.recognition.scoring import Scores

_PENALTY = 1.2  # In log cost: enough to overrule the shapes of twins.
_SURE_MARGIN = 0.3
_FEWEST_TO_SHOW_A_SCALE = 8
_MOST_SCATTER = 0.15
_USUAL_SCATTER = 0.08  # Assumed where there are too few sure matches to measure it.
_BASELINE_SCATTER = 0.04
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


class _Expected(NamedTuple):
    """What an image would measure, in its own units, were it each candidate: (n, k), or NaN.

    Where `is_measured`, the line or the sure matches gave the scale. Elsewhere it is a guess.
    """

    height: Array
    middle: Array
    scatter: Array
    is_measured: Array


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
    on_page = np.isfinite(queries.placement.sum(axis=1, keepdims=True))
    found = np.where(on_page, queries.placement, queries.extent)
    is_sure = scores.has_ink & (alike.sum(axis=1) == 1) & (scores.margin > _SURE_MARGIN)
    expected = _expected(queries, examples, alike, on_page, is_sure & as_collection)
    # A hand that strays far from its example in shape strays in size too.
    stray = ~on_page * _ramp(scores.costs[:, :1], 0.06, 0.16)
    scatter = expected.scatter + ~expected.is_measured * _HAND_SCATTER * stray

    among_twins = np.where(
        on_page, _misfit_on_page(found, expected), _misfit_of_crops(found, expected, scatter)
    )
    # Twins share the better one's standing, so that this never favours a third class.
    among_twins -= np.where(alike, among_twins, np.inf).min(axis=1, keepdims=True)
    costs = alike * (1 - _DISCOUNT * stray) * np.minimum(among_twins, 1 + on_page)
    costs += (on_page & expected.is_measured) * _off_the_mark(found, expected)
    is_unplaced = np.isnan(expected.middle)
    costs += 2 * is_unplaced * _misplaced_by_label(queries.placement, labels, scores.classes)
    return (_PENALTY * costs).astype(np.float32)


def _expected(
    queries: Sizes, examples: Sizes, alike: Array, on_page: Array, is_sure: Array
) -> _Expected:
    """Carry the sizes of the candidates' examples over to the images' units."""
    is_placed = on_page & np.isfinite(examples.placement).all(axis=2)
    found = np.where(on_page, queries.placement, queries.extent)
    given = np.where(is_placed[..., None], examples.placement, examples.extent)
    height, middle, scatter = np.full((3, *alike.shape), np.nan)
    for pairs, default, measure_scatter in (
        (is_placed, _Conversion(1, 0, _USUAL_SCATTER), _scatter_of_most),
        (on_page & ~is_placed, None, _scatter_of_most),
        (~on_page & ~is_placed, None, _scatter),
    ):
        rows = is_sure & pairs[:, 0]
        if conversion := _conversion(found[rows], given[rows, 0], default, measure_scatter):
            height[pairs], middle[pairs] = conversion(given[pairs])
            scatter[pairs] = conversion.scatter
    is_measured = _for_all_twins(np.isfinite(height), alike)
    guess = _guess(queries, examples, alike, on_page)
    height, middle = np.where(is_measured, [height, middle], guess)
    return _Expected(height, middle, np.where(is_measured, scatter, _USUAL_SCATTER), is_measured)


def _gaps(found: Array, expected: _Expected) -> tuple[Array, Array]:
    """How far each image's height and middle are from each candidate's; NaN if unknown."""
    found = found[:, None]
    return np.abs(_height(found) - expected.height), np.abs(found.mean(axis=2) - expected.middle)


def _surprise(gap: Array, scatter: Array) -> Array:
    """Heavy-tailed, since a blot or a break can change a size by any amount."""
    return np.nan_to_num(np.log1p((gap / scatter) ** 2 / 2) / 2)


def _misfit_on_page(found: Array, expected: _Expected) -> Array:
    """Gaps count in units of the line, since a dot is measured no more finely than a capital."""
    size_gap, rise_gap = _gaps(found, expected)
    misfit = _surprise(size_gap, expected.scatter) + np.nan_to_num(size_gap / 0.25)
    return misfit + _surprise(rise_gap, expected.scatter + _BASELINE_SCATTER)


def _misfit_of_crops(found: Array, expected: _Expected, scatter: Array) -> Array:
    """With no line to measure by, the unit is the height of a usual candidate."""
    height = expected.height
    unit = np.fmax(np.median(np.nan_to_num(height), axis=1), height[:, 0])[:, None] + 1e-6
    size_gap = np.log((_height(found)[:, None] / unit + 0.15) / (height / unit + 0.15))
    rise_gap = _gaps(found, expected)[1] / unit
    return _surprise(size_gap, scatter) + np.nan_to_num(np.maximum(rise_gap - 0.15, 0) / 0.4)


def _off_the_mark(found: Array, expected: _Expected) -> Array:
    """From 0 to 2, as the top or the bottom lies further off than the page's scatter allows."""
    size_gap, rise_gap = _gaps(found, expected)
    edge_gap = np.where(np.isnan(rise_gap), size_gap, rise_gap + size_gap / 2)
    far = 0.2 + 2.5 * expected.scatter
    cost = _ramp(edge_gap, 0.05 + expected.scatter, far) + _ramp(edge_gap, far, far + 0.5)
    return np.nan_to_num(cost)


def _misplaced_by_label(placement: Array, labels: Array, classes: Array) -> Array:
    """From 0 to 1, as a small mark lies further from where each candidate's label belongs."""
    middles = np.array([_MIDDLE_BY_LABEL.get(label, np.nan) for label in labels.tolist()])
    gap = np.abs(placement.mean(axis=1, keepdims=True) - middles[classes])
    return (_height(placement) < _MARK)[:, None] * np.nan_to_num(_ramp(gap, 0.18, 0.45))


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
    # An example in a frame as tall as the image's was cut from a line of the same size.
    pixel = (_height(queries.placement) / (_height(queries.extent) + 1e-6))[:, None]
    shift = (queries.placement - pixel * queries.extent).mean(axis=1, keepdims=True)
    framed = np.array([pixel * height, pixel * middle + shift])
    return np.where(on_page, np.where(same_frame, framed, in_lines), loose)


def _is_like_pen(first: Array, second: Array) -> Array:
    return np.abs(np.log((first + 0.5) / (second + 0.5))) < 0.2


def _conversion(
    found: Array,
    given: Array,
    default: _Conversion | None,
    measure_scatter: Callable[[Array], float],
) -> _Conversion | None:
    """What carries the examples' extents to the images', if it is steady; otherwise `default`."""
    if len(found) < _FEWEST_TO_SHOW_A_SCALE:
        return default
    ratios = np.log((_height(found) + 1e-6) / (_height(given) + 1e-6))
    if (scatter := measure_scatter(ratios)) > _MOST_SCATTER:
        return default and replace(default, scatter=scatter)
    scale = float(np.exp(np.median(ratios)))
    offsets = found.mean(axis=1) - scale * given.mean(axis=1)
    tolerance = 0.08 * np.median(_height(found))
    # Crops centred on their ink say nothing about height, however steady they are.
    is_steady = measure_scatter(offsets) < tolerance < np.ptp(scale * given.mean(axis=1))
    is_steady &= offsets.std() < 0.7 * found.mean(axis=1).std()
    offset = float(np.median(offsets)) if is_steady or default else np.nan
    return _Conversion(scale, offset, max(scatter, 0.015))


def _scatter(values: Array) -> float:
    return float(np.quantile(np.abs(values - np.median(values)), 0.85))


def _scatter_of_most(values: Array) -> float:
    """The same for normal values, but blind to the third of a worn page that may be cut badly."""
    return min(_scatter(values), 2 * float(np.quantile(np.abs(values - np.median(values)), 0.6)))


def _height(extent: Array) -> Array:
    return np.maximum(extent[..., 0] - extent[..., 1], 0)


def _for_all_twins(holds: Array, alike: Array) -> Array:
    return np.asarray((holds | ~alike).all(axis=1, keepdims=True))


def _ramp(values: Array, start: Array | float, stop: Array | float) -> Array:
    return np.clip((values - start) / (stop - start), 0, 1)
