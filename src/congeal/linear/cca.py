"""Canonical correlation analysis."""

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from congeal.arrays import Array
from congeal.distributed import is_dask_array
from congeal.errors import InputError, check_choice, check_count
from congeal.linear import significance
from congeal.linear.blocks import project, row_count
from congeal.linear.canonical import CanonicalPairs, WhitenedViews, check_enough_rows
from congeal.linear.estimator import LinearEstimator, as_second_view
from congeal.linear.information import linear_information
from congeal.linear.joint import joint_scatter
from congeal.linear.minibatch import MinibatchSolver
from congeal.linear.ridge import choose_ridge, held_out_correlations
from congeal.linear.scatter import Scatter
from congeal.linear.summaries import summarise

if TYPE_CHECKING:
    import pandas as pd

_MINIBATCH_PAIRS = 10
_MOST_EXACT_VALUES = 1 << 27  # A gigabyte.


def _of_pairs(name: str) -> Any:
    return property(lambda self: getattr(self.pairs_, name))


class CCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LinearEstimator):
    """The combinations of two sets of columns that correlate most.

    The result is the same for any batching, row order, offset or units. Views may be real or
    complex, and of any kind that `PCA` takes.

    Parameters
    ----------
    n_components : int or None
        How many pairs. None gives all that the ranks allow (10 from the mini-batch solver).
    ridge : float, a pair of floats, or "auto"
        From 0 to 1. Shrinks each view's correlation matrix R to `(1 - ridge) R + ridge I`.
        "auto" chooses both by cross-validation.
    solver : "auto", "exact" or "minibatch"
        "auto" is exact unless the covariance would take more than a gigabyte.
    max_epochs, tol : for the mini-batch solver, the most passes and the least gain worth another.
    random_state : seeds the mini-batch solver and the permutation test.

    Attributes
    ----------
    correlations_ : (k,), between the variates of each pair, on the rows that were fitted. Pairs
        come strongest first; with a ridge, strength is judged with the ridge counted in.
    x_weights_, y_weights_ : (p, k) and (q, k). `(X - x_mean_) @ x_weights_` has variance 1.
    x_structure_, y_structure_ : each column's correlation with its own view's variates.
    x_rank_, y_rank_ : the number of independent columns; an upper bound after mini-batches.
    mutual_information_ : the nats that the k pairs share, if they are Gaussian.
    ridge_ : the ridge on X and on Y.
    objective_, converged_ : the mini-batch loss in each epoch (else empty); whether it settled.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> CCA().fit(X, X[:, 0] - X[:, 1]).correlations_.round(6)
    array([1.])
    """

    _SOLVED = ("pairs_", "ridge_")
    _scatter: Scatter | None

    correlations_ = _of_pairs("correlations")
    x_weights_, y_weights_ = _of_pairs("x_weights"), _of_pairs("y_weights")
    x_structure_, y_structure_ = _of_pairs("x_structure"), _of_pairs("y_structure")
    x_mean_, y_mean_ = _of_pairs("x_mean"), _of_pairs("y_mean")
    x_rank_, y_rank_ = _of_pairs("x_rank"), _of_pairs("y_rank")

    def __init__(
        self,
        n_components: int | None = None,
        *,
        ridge: float | tuple[float, float] | str = 0.0,
        solver: str = "auto",
        max_epochs: int = 100,
        tol: float = 1e-3,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.ridge = ridge
        self.solver = solver
        self.max_epochs = max_epochs
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Find the pairs of views X, (n, p), and y, (n, q) or (n,)."""
        views = self._views(X, y, reset=True)
        if self._needs_minibatches(views):
            self._descend(views)
            return self
        scatter, whitened = joint_scatter(views, self._epsilon, self._has_ridge())
        self._scatter = scatter
        self._solve(whitened)
        self.n_samples_ = scatter.count
        self._scatter = None if scatter.is_bulky else scatter
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Add a batch of any size. The result is that of `fit` on all the rows so far."""
        is_first = not self.__sklearn_is_fitted__()
        if self.solver == "minibatch" or not (is_first or self._scatter):
            raise InputError("partial_fit needs the exact solver, and every batch given to it.")
        views = self._views(X, y, reset=is_first)
        self._scatter, _ = joint_scatter(views, self._epsilon, False, self._scatter)
        self.n_samples_ = self._scatter.count
        self._forget_solution()
        return self

    def transform(self, X: Any, y: Any = None) -> Any:
        """The variates of X, (n, k); or, if `y` is given, those of both views."""
        check_is_fitted(self)
        if y is not None:
            return self._variates(X, y)
        rows = self._rows(X, reset=False, allow_complex=True)
        return project(rows, self.x_mean_, self.x_weights_)

    def correlate(self, X: Any, y: Any) -> Array:
        """The correlation of each pair, (k,), on these rows. Fresh rows give an honest figure."""
        check_is_fitted(self)
        matrix = summarise(*self._variates(X, y)).matrix().real
        sizes = np.prod(np.sqrt(matrix.diagonal()).reshape(2, -1), axis=0)
        return matrix.diagonal(self.n_components_) / np.where(sizes > 0, sizes, np.inf)

    def score(self, X: Any, y: Any) -> float:
        """The mean of `correlate`."""
        return float(self.correlate(X, y).mean())

    def summary(self) -> "pd.DataFrame":
        """A row for each pair: Wilks' test, or with a ridge the correlation on held-out folds."""
        check_is_fitted(self)
        if self._has_wilks_test():
            return self.wilks_test().to_frame().head(self.n_components_)
        frame = significance.PerPair(self.correlations_).to_frame()
        if self._scatter:
            views, count = self._whitened(self._scatter), self.n_samples_
            frame["held_out"] = held_out_correlations(views, count, self.ridge_, len(frame))
        return frame

    def wilks_test(self) -> significance.WilksTest:
        """Wilks' lambda and Rao's F, for every pair that the ranks allow, kept or not."""
        check_is_fitted(self)
        if not self._has_wilks_test():
            raise InputError(
                "Wilks' test holds for real columns, solved exactly with no ridge. "
                "Use permutation_test instead."
            )
        correlations = self._whitened(self._scatter).pairs().correlations
        return significance.wilks_test(correlations, self.n_samples_, self.x_rank_, self.y_rank_)

    def permutation_test(
        self, X: Any, y: Any, n_permutations: int = 999
    ) -> significance.PermutationTest:
        """P-values that assume only independent rows. Pass the rows that were fitted."""
        check_is_fitted(self)
        check_count("n_permutations", n_permutations)
        x_rows, y_rows = self._views(X, y, reset=False)
        views = self._whitened(joint_scatter((x_rows, y_rows), self._epsilon, False)[0])
        x = np.asarray(project(x_rows, views.x_mean, views.x.whitener(self.ridge_[0])))
        y = np.asarray(project(y_rows, views.y_mean, views.y.whitener(self.ridge_[1])))
        correlations = views.pairs(self.n_components_, self.ridge_).correlations
        p_values = significance.permutation_test(
            x, y, len(correlations), n_permutations, self.random_state
        )
        return significance.PermutationTest(correlations, p_values)

    @property
    def mutual_information_(self) -> float:
        return linear_information(self.correlations_, np.iscomplexobj(self.x_weights_))

    @property
    def n_components_(self) -> int:
        return len(self.correlations_)

    _n_features_out = n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def _has_wilks_test(self) -> bool:
        return not (any(self.ridge_) or self._scatter is None or np.iscomplexobj(self.x_weights_))

    def _views(self, X: Any, y: Any, reset: bool) -> tuple[Any, Any]:
        x_rows = self._rows(X, reset=reset, allow_complex=True)
        y_rows = as_second_view(y, x_rows)
        names = [str(name) for name in getattr(y, "columns", ())]
        if reset:
            self._check_parameters(min(x_rows.shape[1], y_rows.shape[1]))
            self.n_targets_, self._target_names = y_rows.shape[1], names
            self._epsilon = max(_epsilon(x_rows), _epsilon(y_rows))
            self._scatter = None
            self.objective_, self.converged_ = np.empty(0), True
        elif y_rows.shape[1] != self.n_targets_:
            raise InputError(f"y has {y_rows.shape[1]} columns, but had {self.n_targets_} in fit.")
        elif names and self._target_names not in ([], names):
            raise InputError("The columns of y must have the same names and order as in fit.")
        return x_rows, y_rows

    def _variates(self, X: Any, y: Any) -> tuple[Any, Any]:
        x_rows, y_rows = self._views(X, y, reset=False)
        return (
            project(x_rows, self.x_mean_, self.x_weights_),
            project(y_rows, self.y_mean_, self.y_weights_),
        )

    def _check_parameters(self, narrower: int) -> None:
        check_choice("solver", self.solver, ("auto", "exact", "minibatch"))
        check_count("max_epochs", self.max_epochs)
        if self.n_components is not None:
            check_count("n_components", self.n_components)
            if self.n_components > narrower:
                raise InputError(
                    f"n_components={self.n_components} is more than the {narrower} feature(s) "
                    "of the narrower view."
                )
        ridge = np.asarray(self.ridge)
        is_numeric = ridge.dtype.kind in "if" and ridge.shape in ((), (2,))
        if not (((ridge >= 0) & (ridge <= 1)).all() if is_numeric else ridge.tolist() == "auto"):
            raise InputError(f"ridge must be 'auto', or from 0 to 1; got {self.ridge!r}.")

    def _needs_minibatches(self, views: tuple[Any, Any]) -> bool:
        is_supported = not any(is_dask_array(view) or view.dtype.kind == "c" for view in views)
        if self.solver == "minibatch" and not is_supported:
            raise InputError("The mini-batch solver takes neither Dask arrays nor complex values.")
        width = self.n_features_in_ + self.n_targets_
        is_too_large = min(row_count(views[0]), width) * width > _MOST_EXACT_VALUES
        return self.solver == "minibatch" or (
            self.solver == "auto" and is_supported and is_too_large
        )

    def _whitened(self, scatter: Any, for_ridge: bool = True) -> WhitenedViews:
        _check_two_rows(scatter.count)
        return WhitenedViews.of(
            scatter, self.n_features_in_, epsilon=self._epsilon, for_ridge=for_ridge
        )

    def _given_ridge(self) -> Any:
        is_auto = isinstance(self.ridge, str)
        return None if is_auto else tuple(np.broadcast_to(self.ridge, 2).astype(float).tolist())

    def _has_ridge(self) -> bool:
        return self._given_ridge() != (0, 0)

    def _solve(self, views: WhitenedViews | None = None) -> None:
        scatter: Any = self._scatter
        views = views or self._whitened(scatter, self._has_ridge())
        ridge = self._given_ridge() or choose_ridge(views, scatter.count, self.n_components)
        check_enough_rows(scatter.count, views.cross.shape, ridge)
        self.pairs_: CanonicalPairs = views.pairs(self.n_components, ridge)
        self.ridge_ = ridge
        if self.n_components_ < (self.n_components or 0):
            warnings.warn(
                f"X has rank {self.x_rank_} and y has rank {self.y_rank_}, so there are only "
                f"{self.n_components_} pairs, not {self.n_components}.",
                stacklevel=3,
            )

    def _descend(self, views: tuple[Any, Any]) -> None:
        _check_two_rows(views[0].shape[0])
        solver = MinibatchSolver(*views, self.random_state)
        n_components = self.n_components or _MINIBATCH_PAIRS
        ridge = self._given_ridge() or solver.choose_ridge(n_components)
        check_enough_rows(solver.count, solver.ranks, ridge)
        found = solver.solve(n_components, ridge, self.max_epochs, self.tol)
        self.pairs_, self.ridge_, self.n_samples_ = found.pairs, ridge, solver.count
        self.objective_, self.converged_ = found.objective, found.converged
        if not found.converged:
            message = f"CCA was still improving after max_epochs={self.max_epochs}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _epsilon(rows: Any) -> float:
    return float(np.finfo(rows.dtype if rows.dtype.kind in "fc" else float).eps)


def _check_two_rows(count: int) -> None:
    if count < 2:
        raise InputError("CCA needs at least 2 rows, and has 1 sample.")
