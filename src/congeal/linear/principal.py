"""Choose the fastest arithmetic that leaves the wanted principal axes accurate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from congeal.distributed import is_dask_array
from congeal.linear.blocks import row_count
from congeal.linear.scatter import Scatter
from congeal.linear.spectrum import Spectrum, spectrum_of
from congeal.linear.summaries import Arithmetic, summarise
from congeal.linear.wide import without_scatter

_LADDER: tuple[Arithmetic, ...] = ("single", "double", "root")
_LEAST_WORK_FOR_SINGLE = 1 << 27  # Multiply-adds. Less than this is quick in any precision.


def principal_axes(rows: Any, n_components: float) -> tuple[Spectrum, Scatter | None]:
    """The leading principal axes of rows (n, d), and their scatter where one was made.

    `n_components` is a share of the variance if below 1, and otherwise a count, which is cut to
    `min(n, d)`. Rows are read again, in safer arithmetic, if rounding could have harmed the result.
    """
    count = row_count(rows)
    if not is_dask_array(rows) and (found := without_scatter(rows, n_components)):
        return found, None
    for arithmetic in _ladder(rows, count, "root" if count <= rows.shape[1] else "single"):
        scatter = summarise(rows, arithmetic=arithmetic)
        spectrum, weakest = spectrum_of(scatter, n_components)
        if scatter.resolution <= max(weakest, 0):
            break
    return spectrum, scatter


@dataclass(frozen=True)
class Stream:
    """The scatter of the batches so far, none of which can be read again.

    Eigenvalues of a scatter only grow as rows are added. So a batch may be squared whenever the
    rounding so far is small beside the weakest wanted eigenvalue when that was last measured.

    Attributes
    ----------
    scatter : of all batches.
    arithmetic : the fastest that has not yet proved unsafe.
    weakest : that eigenvalue, when last measured.
    """

    scatter: Scatter | None = None
    arithmetic: Arithmetic = "single"
    weakest: float = 0.0

    def add(self, rows: Any, n_components: float) -> "Stream":
        """The stream after one more batch, (n, d)."""
        count = row_count(rows)
        if count + (self.scatter.count if self.scatter else 0) <= rows.shape[1]:
            return replace(self, scatter=self._merged(rows, "root"))
        weakest, fastest = self.weakest, self.arithmetic
        for arithmetic in _ladder(rows, count, fastest):
            scatter = self._merged(rows, arithmetic)
            if arithmetic != "root" and scatter.resolution > weakest:
                weakest = max(spectrum_of(scatter, n_components)[1], 0)
            if arithmetic == "root" or scatter.resolution <= weakest:
                break
            fastest = _LADDER[_LADDER.index(arithmetic) + 1]
        return Stream(scatter, fastest, weakest)

    def _merged(self, rows: Any, arithmetic: Arithmetic) -> Scatter:
        batch = summarise(rows, arithmetic=arithmetic)
        return self.scatter.merge(batch) if self.scatter else batch


def _ladder(rows: Any, count: int, fastest: Arithmetic) -> tuple[Arithmetic, ...]:
    suits_single = rows.dtype == np.float32 and count * rows.shape[1] ** 2 >= _LEAST_WORK_FOR_SINGLE
    return _LADDER[max(_LADDER.index(fastest), 0 if suits_single else 1) :]
