"""The estimator that aligns a set of images to itself."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from congeal.alignment.aligned_set import AlignedSet
from congeal.alignment.means import means_of
from congeal.alignment.stacks import Stack
from congeal.alignment.streaming import congeal_stack
from congeal.arrays import Array
from congeal.errors import check_choice
from congeal.geometry.transforms import Projective
from congeal.geometry.warping import INTERPOLATIONS
from congeal.parallel import single_threaded_blas


class Congealer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Align a set of images to one another, with no reference image.

    The images may be copies of one view or different things of one kind. The average warp is held
    at the identity, so the set neither drifts nor shrinks.

    Parameters
    ----------
    motion : "translation", "rigid", "similarity", "affine", "projective" or "elastic".
    objective : "entropy" of the mean ink, for two-toned images; "least_squares" about the mean,
        for any; or "auto", which takes entropy for differing glyphs and least squares otherwise.
    interpolation : "nearest", "linear" or "cubic", for the images that are returned.
    fill : what lies outside an image: a value, "border" for the median of its outermost pixels,
        or "edge" to repeat them.
    image_shape : the shape of one image, for flattened input, which then comes back flattened.
    n_jobs : threads to use; None for every core. Results do not depend on it.

    Attributes
    ----------
    transforms_ : Affine, or Projective, (n,). From the aligned frame to each input image. Under
        elastic motion this is the affine part; `alignment_` has the bends.
    converged_ : (n,) bool. False flags an alignment not to be trusted; `status_` says why.
    status_, quality_ : (n,). See `AlignedSet`.
    alignment_ : AlignedSet. All of the above as one record.
    mean_ : (h, w) or (h, w, channels). The mean of the aligned images, in their own units.
    mean_before_ : the mean of the same images as they came.
    objective_ : the objective that was used.
    history_ : its value before congealing and after each sweep: entropy in bits a pixel, or the
        share of variance that the mean leaves unexplained.

    References
    ----------
    E. Miller, "The Geometry of the Manifold of an Image Class and Its Application to
    Classification".

    Examples
    --------
    >>> from congeal.sample import load_digits
    >>> images, labels = load_digits()
    >>> aligner = Congealer().fit(images[labels == 2])
    >>> bool(aligner.history_[-1] < aligner.history_[0])
    True
    """

    def __init__(
        self,
        motion: str = "affine",
        *,
        objective: str = "auto",
        interpolation: str = "linear",
        fill: float | str = "border",
        image_shape: Sequence[int] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.motion = motion
        self.objective = objective
        self.interpolation = interpolation
        self.fill = fill
        self.image_shape = image_shape
        self.n_jobs = n_jobs

    def fit(self, images: Any, y: None = None, *, mask: Any = None) -> Self:
        """Find each image's warp.

        Parameters
        ----------
        images : images in any form that congeal accepts, or a Dask array. Only a sample of them is
            in memory at a time. The aligned frame has their median size.
        mask : (h, w) for all images, or one for each. Pixels where it is zero are ignored.
        """
        check_choice("interpolation", self.interpolation, INTERPOLATIONS)
        stack = Stack(images, mask, self.image_shape)
        with single_threaded_blas():  # Its threads would spin on the cores that ours need next.
            congealing = congeal_stack(stack, self.motion, self.objective, self.n_jobs)
        alignment = congealing.describe(congealing.outcomes)
        self.mean_before_, self.mean_ = means_of(stack, congealing, self.n_jobs)
        self._congealing, self.alignment_ = congealing, alignment
        return self

    def align(self, images: Any, *, mask: Any = None) -> AlignedSet:
        """The warps that bring any images, each on its own, into the fitted frame.

        An image that was in the fitted set keeps its warp, unless a mask is given.
        """
        check_is_fitted(self)
        stack = Stack(images, mask, self.image_shape)
        return self._congealing.describe(self._congealing.align(stack, self.n_jobs))

    def transform(self, images: Any, *, mask: Any = None) -> Any:
        """Any images, aligned to the fitted set, (n, h, w) or with channels, in their own dtype."""
        return self._warped(self.align(images, mask=mask), images)

    def fit_transform(self, images: Any, y: None = None, *, mask: Any = None) -> Any:
        """Fit, and return the same images aligned."""
        return self.fit(images, mask=mask).apply(images)

    def apply(self, images: Any, **options: Any) -> Any:
        """Move other channels, label maps or full-size originals by the fitted warps, row by row.

        `interpolation` and `fill` override the estimator's. See `AlignedSet.apply`.
        """
        check_is_fitted(self)
        return self._warped(self.alignment_, images, **options)

    @property
    def transforms_(self) -> Projective:
        return self.alignment_.transforms

    @property
    def converged_(self) -> Array:
        return self.alignment_.converged

    @property
    def status_(self) -> Array:
        return self.alignment_.status

    @property
    def quality_(self) -> Array:
        return self.alignment_.quality

    @property
    def objective_(self) -> str:
        return self._congealing.reference.objective

    @property
    def history_(self) -> Array:
        return self._congealing.history

    def _warped(self, alignment: AlignedSet, images: Any, **options: Any) -> Any:
        options = {"interpolation": self.interpolation, "fill": self.fill, **options}
        result = alignment.apply(
            images, image_shape=self.image_shape, n_jobs=self.n_jobs, **options
        )
        is_flat = self.image_shape is not None and np.ndim(images) == 2
        return result.reshape(len(alignment), -1) if is_flat else result

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "alignment_"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_congealing" in state:
            self.alignment_ = self._congealing.describe(self._congealing.outcomes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
