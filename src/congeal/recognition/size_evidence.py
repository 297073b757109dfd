"""Size and height on the line as evidence: o against O, comma against apostrophe.

On a page both are known relative to the line, and always count. Loose crops may come at any
resolution, so there they only settle a tie between like shapes, and only on a shared scale.
"""

import numpy as np

from congeal.arrays import Array
from congeal.recognition.examples import Sizes
from congeal.recognition.scoring import Scores

_PENALTY = 1.2  # In log cost: enough to overrule the shapes of twins.
_SURE_MARGIN = 0.3
_FEWEST_TO_SHOW_A_SCALE = 8


def size_costs(
    scores: Scores, examples: Sizes, twins: Array, *, as_collection: bool = False
) -> Array:
    """What to add to each candidate's log cost, (n, k).

    `examples` has the sizes of each candidate's best example, (n, k, ...), and `twins` says which
    classes have like shapes. In a collection, the scale may be learned from the sure matches.
    """
    queries = scores.sizes
    alike = twins[scores.classes[:, :1], scores.classes]
    is_placed = np.isfinite(queries.placement).all(axis=1)
    both_placed = is_placed[:, None] & np.isfinite(examples.placement).all(axis=2)
    found, expected = queries.extent[:, None], examples.extent
    unit = np.maximum(np.median(_height(expected), axis=1), _height(expected)[:, 0])[:, None]

    same_frame = queries.height[:, None] == examples.height
    same_pen = np.abs(np.log((queries.pen[:, None] + 0.5) / (examples.pen + 0.5))) < 0.2
    knows_size = _for_all_twins(same_frame | same_pen, alike)
    knows_rise = _for_all_twins(same_frame, alike)

    if as_collection:
        for rows, extent in ((is_placed, queries.placement), (~is_placed, queries.extent)):
            sure = rows & scores.has_ink & (alike.sum(axis=1) == 1) & (scores.margin > _SURE_MARGIN)
            if conversion := _conversion(extent[sure], expected[sure, 0]):
                scale, offset = conversion
                converted = (extent - (offset or 0)) / scale
                found = np.where(rows[:, None, None], converted[:, None], found)
                knows_size[rows], knows_rise[rows] = True, offset is not None

    on_page = _for_all_twins(both_placed, alike)
    found = np.where(on_page[:, :, None], queries.placement[:, None], found)
    expected = np.where(on_page[:, :, None], np.nan_to_num(examples.placement), expected)
    unit = np.where(on_page, 1, unit) + 1e-6

    size_gap = np.abs(np.log((_height(found) / unit + 0.15) / (_height(expected) / unit + 0.15)))
    rise_gap = np.abs(found.mean(axis=2) - expected.mean(axis=2)) / unit
    # Twins share the better one's standing, so that this never favours a third class.
    among_twins = (knows_size | on_page) * _ramp(size_gap, 0.05, 0.25)
    among_twins += (knows_rise | on_page) * np.maximum(rise_gap - 0.15, 0) / 0.4
    among_twins -= np.where(alike, among_twins, np.inf).min(axis=1, keepdims=True)
    costs = _PENALTY * alike * np.minimum(among_twins, 1)
    misplaced = np.abs(queries.placement[:, None] - examples.placement).max(axis=2)
    costs += _PENALTY * np.nan_to_num(_ramp(misplaced, 0.2, 0.7))
    return np.nan_to_num(costs).astype(np.float32)


def _conversion(found: Array, expected: Array) -> tuple[float, float | None] | None:
    """The scale and, if it is steady too, the offset that carry examples' extents to images'."""
    if len(found) < _FEWEST_TO_SHOW_A_SCALE:
        return None
    ratios = np.log((_height(found) + 1e-6) / (_height(expected) + 1e-6))
    if _scatter(ratios) > 0.12:
        return None
    scale = float(np.exp(np.median(ratios)))
    offsets = found.mean(axis=1) - scale * expected.mean(axis=1)
    tolerance = 0.08 * np.median(_height(found))
    # Crops centred on their ink say nothing about height, however steady they are.
    is_steady = _scatter(offsets) < tolerance < np.ptp(scale * expected.mean(axis=1))
    return scale, float(np.median(offsets)) if is_steady else None


def _scatter(values: Array) -> float:
    return float(np.quantile(np.abs(values - np.median(values)), 0.85))


def _height(extent: Array) -> Array:
    return np.maximum(extent[..., 0] - extent[..., 1], 0)


def _for_all_twins(holds: Array, alike: Array) -> Array:
    return (holds | ~alike).all(axis=1, keepdims=True)


def _ramp(values: Array, start: float, stop: float) -> Array:
    return np.clip((values - start) / (stop - start), 0, 1)
