"""Summarise two views for CCA, in the fastest arithmetic that loses none of their directions."""

from contextlib import suppress
from typing import Any

import numpy as np

from congeal.errors import InputError
from congeal.linear.blocks import project, row_count
from congeal.linear.canonical import WhitenedViews
from congeal.linear.scatter import Scatter
from congeal.linear.summaries import Arithmetic, summarise

_WIDEST_FOR_QR = 64  # Up to here the most accurate arithmetic costs little more than the fastest.
_WORST_CONDITION = 1e10  # Squaring then leaves about six digits in the weakest direction.


def joint_scatter(
    views: tuple[Any, Any], epsilon: float, for_ridge: bool, before: Scatter | None = None
) -> tuple[Scatter, WhitenedViews | None]:
    """The scatter of `[X, Y]`, merged with `before`; and its whitened views, if they were needed.

    Rows are squared if that proves harmless, and otherwise read again and factored. `epsilon` and
    `for_ridge` are those of `WhitenedViews.of`.
    """

    def merged(arithmetic: Arithmetic) -> Scatter:
        batch = summarise(*views, arithmetic=arithmetic)
        return before.merge(batch) if before else batch

    if before and before.squares is not None:
        return merged("double"), None
    width, earlier = sum(view.shape[1] for view in views), before.count if before else 0
    count = earlier + row_count(views[0])
    # The trial costs a decomposition, so a stream makes it only when its length has doubled.
    is_due = count.bit_length() > earlier.bit_length() or earlier <= width
    if _WIDEST_FOR_QR < width < count and is_due:
        scatter = merged("double")
        with suppress(InputError):  # A view may be constant so far, and vary in later batches.
            x_width = views[0].shape[1]
            whitened = WhitenedViews.of(scatter, x_width, epsilon=epsilon, for_ridge=for_ridge)
            if _is_whole(whitened, views):
                return scatter, whitened
    return merged("root"), None


def _is_whole(whitened: WhitenedViews, views: tuple[Any, Any]) -> bool:
    """Whether the directions kept are accurate, and the rows do not vary along those dropped."""
    sides = zip((whitened.x, whitened.y), (whitened.x_mean, whitened.y_mean), views, strict=True)
    for view, mean, rows in sides:
        if (np.abs(view.axes) ** 2 / view.variances).sum() > _WORST_CONDITION:
            return False
        if view.dropped.size:
            along = project(rows, mean, view.dropped)
            if (abs(along) ** 2).mean(axis=0).max() > 1:
                return False
    return True
