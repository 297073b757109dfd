"""Operators learned from pairs of patches by canonical correlation."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from congeal.arrays import Array
from congeal.errors import InputError, check_choice, check_count
from congeal.images import as_image, to_grey
from congeal.linear import CanonicalPairs, Moments, canonical_pairs
from congeal.linear.canonical import chance_correlation
from congeal.operators.gauge import Gauge
from congeal.operators.orientation import pooling_matrix
from congeal.operators.patch_maps import PatchMap, as_patches, features_of, project, respond
from congeal.operators.quadratic import LinearFilters, QuadratureFilters
from congeal.parallel import chunk_slices, map_chunks, report_progress

_PAIRS_A_CHUNK = 4096
_PIXELS_A_CHUNK = 8192
_GLYPH_CELLS, _GLYPH_BLUR = 8, 1.6


class PairOperators(BaseEstimator):
    """Operators that measure what the two patches of a pair share, and ignore the rest.

    Each side's patches go through a feature map. CCA then finds the weighted sums of features
    that agree best across the pairs.

    Parameters
    ----------
    features : "outer", "identity", a function, or a pair of these, one for each side.
        "outer" takes the products of every two pixels, which gives operators that can ignore
        position and sign. "identity" gives linear filters. A function maps (n, h, w) to (n, d).
    n_components : how many operators to keep, at most.
    ridge : from 0 to 1. Shrinks each side's correlation matrix, for when pairs are few.
    n_jobs : threads for whole images; None means every core.

    Attributes
    ----------
    correlations_ : (k,), on the pairs that were fitted. `correlate` gives them for fresh pairs.
    patch_shapes_ : the shape of a patch, for each side.
    n_pairs_ : the number of pairs fitted.

    Examples
    --------
    >>> from congeal.operators.patterns import orientation_pairs
    >>> pairs = orientation_pairs(20_000)
    >>> PairOperators().fit(pairs.a, pairs.b).correlations_[:2].round(2)
    array([0.98, 0.98])
    """

    patch_shapes_: tuple[tuple[int, ...], tuple[int, ...]]
    n_pairs_: int
    _split: int  # How many of the moments' columns belong to side "a".

    def __init__(
        self,
        features: PatchMap | tuple[PatchMap, PatchMap] = "outer",
        n_components: int = 8,
        ridge: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self.features = features
        self.n_components = n_components
        self.ridge = ridge
        self.n_jobs = n_jobs

    def fit(self, a: Any, b: Any) -> Self:
        """Learn from patches (n, h, w) or (n, h, w, channels); `a[i]` and `b[i]` are a pair."""
        self.__dict__.pop("n_pairs_", None)
        self.partial_fit(a, b)._pairs()
        return self

    def partial_fit(self, a: Any, b: Any) -> Self:
        """Add pairs. The operators are solved when next used, and need calibrating again."""
        check_count("n_components", self.n_components)
        if not (isinstance(self.ridge, Real) and 0 <= self.ridge <= 1):
            raise InputError(f"ridge must be a number from 0 to 1; got {self.ridge!r}.")
        if not self.__sklearn_is_fitted__():
            a, b, moments = as_patches(a), as_patches(b), Moments()
        elif self._moments is None:
            raise InputError("Saved operators keep no covariance, so they cannot take more pairs.")
        else:
            a, b, moments = self._patches(a, "a"), self._patches(b, "b"), self._moments
        _check_paired(a, b)
        for rows in chunk_slices(len(a), _PAIRS_A_CHUNK):
            left, right = features_of(a[rows], self._map("a")), features_of(b[rows], self._map("b"))
            moments += Moments().fit(np.hstack([left, right]))
            report_progress("Learning", rows.stop, len(a))
        self._moments: Moments | None = moments
        self._solution: CanonicalPairs | None = None
        self._gauge: Gauge | None = None
        self._split = left.shape[1]
        self.patch_shapes_, self.n_pairs_ = (a.shape[1:], b.shape[1:]), moments.n_samples_
        return self

    @property
    def correlations_(self) -> Array:
        return self._pairs().correlations

    def transform(self, patches: Any, side: str = "a") -> Array:
        """Each operator's response to each patch, (n, k): mean 0 and variance 1 on the examples."""
        weights, offsets = self._operators(side)
        return project(self._patches(patches, side), self._map(side), weights) - offsets

    def correlate(self, a: Any, b: Any) -> Array:
        """(k,) The correlation of each operator's responses to the two sides of these pairs."""
        left, right = self.transform(a, "a"), self.transform(b, "b")
        _check_paired(left, right)
        left, right = left - left.mean(axis=0), right - right.mean(axis=0)
        spread = np.linalg.norm(left, axis=0) * np.linalg.norm(right, axis=0)
        return np.sum(left * right, axis=0) / np.where(spread > 0, spread, np.inf)

    def apply(self, image: Any, side: str = "a", n_components: int | None = None) -> Array:
        """`transform` for the patch round every pixel, as (k, h, w) float32.

        The image is an array or a path, on the scale of the patches. It is mirrored at its
        border, and made grey if the patches were. `n_components` takes only the first few.
        """
        if n_components is not None:
            check_count("n_components", n_components)
        weights, offsets = self._operators(side)
        responses = self._respond(image, side, weights[:, :n_components])
        responses -= offsets[:n_components, None, None].astype(np.float32)
        return responses

    def filters(self, component: int = 0, side: str = "a") -> LinearFilters:
        """Split an operator on outer products into linear filters whose squares it adds."""
        weights = self._operators(side)[0]
        if self._map(side) != "outer":
            raise InputError("Only operators on outer products split into filters; see `weights`.")
        if not 0 <= component < weights.shape[1]:
            raise InputError(f"component must be 0 to {weights.shape[1] - 1}; got {component}.")
        return LinearFilters.of(weights[:, component], self._shape(side))

    def quadrature_filters(self, component: int = 0, side: str = "a") -> QuadratureFilters:
        """An operator's linear filters, in even and odd pairs."""
        return self.filters(component, side).in_quadrature()

    def weights(self, side: str = "a") -> Array:
        """Each operator's weights on the features, (k, d); for "identity", shaped as patches."""
        weights = self._operators(side)[0].T
        return weights.reshape(-1, *self._shape(side)) if self._map(side) == "identity" else weights

    def calibrate(self, patches: Any, values: Any, period: float | None = None) -> Self:
        """Give the responses units, from patches of side "a" whose shared property is known.

        `values` is (n,). `period` is for a property that repeats, such as pi for orientation.
        """
        responses, values = self._uncentred(patches), np.asarray(values, float)
        if values.shape != responses.shape[:1] or not np.isfinite(values).all():
            raise InputError(f"Expected one finite value a patch; got shape {values.shape}.")
        if period is not None and not 0 < period < np.inf:
            raise InputError(f"period must be above 0, or None; got {period!r}.")
        self._gauge = Gauge.fit(responses, values, period, any_gain=self._map("a") == "outer")
        return self

    @property
    def gauge_(self) -> Gauge | None:
        """What `calibrate` learned, or None."""
        check_is_fitted(self)
        return self._gauge

    def measure(self, patches: Any) -> Array:
        """(n,) The property of each patch, in the units given to `calibrate`."""
        return self._calibrated().read(self._uncentred(patches))[0]

    def measure_image(self, image: Any, smoothing: float = 1.0) -> tuple[Array, Array]:
        """The property at every pixel and the strength of the evidence, each (h, w) float32.

        Responses are first averaged with a Gaussian of `smoothing` pixels. On outer products the
        value does not depend on contrast, and the strength is about 1 at that of the examples.
        """
        gauge, responses = self._calibrated(), self._respond(image, "a", self._operators("a")[0])
        gaussian_filter(responses, smoothing, axes=(1, 2), output=responses)
        rows = responses.reshape(len(responses), -1).T
        parts = map_chunks(lambda p: gauge.read(rows[p]), len(rows), _PIXELS_A_CHUNK, self.n_jobs)
        value, strength = np.hstack(parts, dtype=np.float32).reshape(2, *responses.shape[1:])
        gauge.check_range(value, strength)
        return value, strength

    def describe(self, glyphs: Array) -> Array:
        """Pool the responses over normalised glyphs (n, 32, 32) into float32 rows of unit length.

        This is what `Recognizer(features=operators)` compares.
        """
        weights, shape = self._operators("a")[0], self._shape("a")
        if np.prod(shape[2:]) > 1:
            raise InputError(f"Glyphs are grey, but these operators take {shape[2]} channels.")
        # An operator counts by how well it measures, so the many that fit only noise count little.
        weights = weights * self.correlations_**4
        responses = respond(np.asarray(glyphs)[..., None], self._map("a"), weights, shape, 1)
        pooling = pooling_matrix(_GLYPH_CELLS, _GLYPH_BLUR)
        pooled = (pooling @ responses @ pooling.T).reshape(len(glyphs), -1, _GLYPH_CELLS**2)
        # As with the root of a histogram, strong and faint strokes then count more alike.
        pooled /= np.sqrt(np.linalg.norm(pooled, axis=1, keepdims=True)) + np.float32(1e-12)
        rows = pooled.reshape(len(glyphs), -1)
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12))

    def __sklearn_is_fitted__(self) -> bool:
        return "n_pairs_" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        state = self.get_params(deep=False)
        if self.__sklearn_is_fitted__():
            state |= {"pairs": self._pairs(), "gauge": self._gauge}
            state |= {"patch_shapes": self.patch_shapes_, "n_pairs": self.n_pairs_}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({name: state[name] for name in self._get_param_names()})
        if "pairs" in state:
            self._moments, self._solution, self._gauge = None, state["pairs"], state["gauge"]
            self.patch_shapes_, self.n_pairs_ = state["patch_shapes"], state["n_pairs"]

    def _pairs(self) -> CanonicalPairs:
        check_is_fitted(self)
        if self._solution is None and self._moments is not None:
            if self.n_pairs_ < 3:
                raise InputError(f"{self.n_pairs_} pairs are too few to learn from.")
            ridge = (self.ridge, self.ridge)
            pairs = canonical_pairs(self._moments.scatter_, self._split, self.n_components, ridge)
            if not self.ridge:
                _check_enough_pairs(self.n_pairs_, pairs.x_rank, pairs.y_rank)
            self._solution = pairs
        assert self._solution is not None
        return self._solution

    def _operators(self, side: str) -> tuple[Array, Array]:
        """One side's weights (d, k), and their response to its mean features."""
        check_choice("side", side, ("a", "b"))
        pairs = self._pairs()
        weights = pairs.x_weights if side == "a" else pairs.y_weights
        return weights, (pairs.x_mean if side == "a" else pairs.y_mean) @ weights

    def _map(self, side: str) -> PatchMap:
        if not isinstance(self.features, tuple | list):
            return self.features
        if len(self.features) != 2:
            raise InputError("features must be one feature map, or one for each of the two sides.")
        return self.features[side == "b"]

    def _shape(self, side: str) -> tuple[int, ...]:
        return self.patch_shapes_[side == "b"]

    def _patches(self, patches: Any, side: str) -> Array:
        stack = as_patches(patches)
        if stack.shape[1:] != self._shape(side):
            raise InputError(
                f"These operators take patches of shape {self._shape(side)}, not "
                f"{stack.shape[1:]}. For a whole image, use `apply`."
            )
        return stack

    def _uncentred(self, patches: Any) -> Array:
        return self.transform(patches) + self._operators("a")[1]

    def _calibrated(self) -> Gauge:
        if self.gauge_ is None:
            raise InputError("These operators have no units yet: call `calibrate` first.")
        return self.gauge_

    def _respond(self, image: Any, side: str, weights: Array) -> Array:
        pixels, shape = as_image(image), self._shape(side)
        channels = int(np.prod(shape[2:]))
        pixels = np.atleast_3d(to_grey(pixels) if channels == 1 else pixels)
        if pixels.shape[2] != channels:
            raise InputError(
                f"These operators take {channels} channels, but the image has {pixels.shape[2]}."
            )
        return respond(pixels[None], self._map(side), weights, shape, self.n_jobs)[0]


def _check_paired(a: Array, b: Array) -> None:
    if len(a) != len(b):
        raise InputError(f"Pairs need as many patches on each side; got {len(a)} and {len(b)}.")


def _check_enough_pairs(count: int, a_rank: int, b_rank: int) -> None:
    advice = "Give more pairs, use smaller patches, or set a ridge such as 0.1."
    if count <= a_rank + b_rank:
        raise InputError(
            f"{count} pairs are too few for this many features: any patches would correlate "
            f"perfectly. {advice}"
        )
    if (chance := chance_correlation(count, (a_rank, b_rank))) > 0.6:
        warnings.warn(
            f"With only {count} pairs, unrelated patches would reach a correlation of about "
            f"{chance:.2f}. {advice}",
            stacklevel=4,
        )
