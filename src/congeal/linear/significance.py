"""Tests of whether canonical correlations differ from 0."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import fdtrc

from congeal.arrays import Array
from congeal.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class PerPair:
    """Figures for each of k canonical pairs."""

    correlation: Array

    def to_frame(self) -> "pd.DataFrame":
        """One row a pair, numbered from 1."""
        import pandas as pd

        frame = pd.DataFrame(asdict(self))
        frame.insert(0, "pair", frame.index + 1)
        return frame


@dataclass(frozen=True)
class WilksTest(PerPair):
    """Entry j tests that correlation j and all after it are 0, for Gaussian rows. Each is (k,)."""

    wilks_lambda: Array
    rao_f: Array
    df1: Array
    df2: Array
    p_value: Array
    pillai: Array
    hotelling_lawley: Array


@dataclass(frozen=True)
class PermutationTest(PerPair):
    """Entry j tests that correlation j and all after it are 0. Each is (k,)."""

    p_value: Array


def wilks_test(correlations: Array, count: int, x_rank: int, y_rank: int) -> WilksTest:
    """Wilks' lambda with Rao's F approximation, from all `min(x_rank, y_rank)` correlations."""
    if count <= x_rank + y_rank:
        raise InputError(
            f"Wilks' test needs more than {x_rank + y_rank} rows here, and there are {count}. "
            "Use a ridge with the permutation test."
        )
    p, q = x_rank - np.arange(len(correlations)), y_rank - np.arange(len(correlations))
    df1, spread = p * q, p**2 + q**2 - 5
    power = np.sqrt(np.divide(df1**2 - 4.0, spread, out=np.ones(len(p)), where=spread > 0))
    df2 = (count - 1.5 - (x_rank + y_rank) / 2) * power - df1 / 2 + 1
    squares = correlations**2
    with np.errstate(divide="ignore", over="ignore"):
        log_lambda = _from_each_on(np.log1p(-squares))
        rao_f = np.expm1(-log_lambda / power) * df2 / df1
        hotelling = _from_each_on(squares / (1 - squares))
    return WilksTest(
        *(correlations, np.exp(log_lambda), rao_f, df1, df2, fdtrc(df1, df2, rao_f)),
        *(_from_each_on(squares), hotelling),
    )


def permutation_test(
    x_whitened: Array, y_whitened: Array, n_pairs: int, n_permutations: int, seed: int | None
) -> Array:
    """P-values (k,) by shuffling the rows of one view.

    The views, (n, p) and (n, q), are centred and whitened, with or without a ridge. Earlier pairs
    are taken out before each later one is tested, as their strength would otherwise inflate its
    null distribution. The statistic is the sum of the remaining squared singular values, which is
    Pillai's trace where there is no ridge.
    """
    generator = np.random.default_rng(seed)
    left, _, right = np.linalg.svd(x_whitened.conj().T @ y_whitened)
    x, y = (x_whitened @ left).conj().T, y_whitened @ right.conj().T

    def statistics(y_rows: Array) -> Array:
        corners = _from_each_on(_from_each_on(np.abs(x @ y_rows) ** 2).T)
        return corners.diagonal()[:n_pairs]

    # What is left of both views avoids the earlier variates, and so lies closer together than a
    # shuffle would leave it. Unless that is allowed for, later pairs of a wide table look real.
    freedom = len(y) - 1
    observed = statistics(y) * (1 - np.arange(n_pairs) / freedom) * (1 - 1e-12)
    as_large = sum(
        statistics(y[generator.permutation(len(y))]) >= observed for _ in range(n_permutations)
    )
    return np.maximum.accumulate((1 + as_large) / (1 + n_permutations))


def _from_each_on(values: Array) -> Array:
    return values[::-1].cumsum(axis=0)[::-1]
