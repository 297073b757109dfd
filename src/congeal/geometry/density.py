"""A density on transforms, learned from some classes and shared with others."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.geometry.default_prior import default_arrays, default_warp_prior
from congeal.geometry.kernel_density import KernelDensity
from congeal.geometry.motions import BENDS, polar_parts
from congeal.geometry.transforms import Affine, Projective
from congeal.geometry.warp_prior import AFFINE_MODES, MODES, WarpPrior

_MAX_CENTRES = 4096
# The solver is local, so no deviation may exceed the hand-set one by more than this factor.
_MOST_SLACK = 2.0
_MOST_TURN = 0.2  # The deviation, in radians, of the turns that the solver can follow.


class TransformDensity(DensityMixin, BaseEstimator):
    """How likely each change of pose is: a kernel estimate on the linear parts of transforms.

    It holds at every angle. Densities are against the invariant measure dA / det(A)^2, so that
    scores do not depend on the frame in which transforms are written. Shifts are not scored.

    Parameters
    ----------
    bandwidth : the kernel's deviation in turn (radians), log size and log stretch: one number or
        three. None chooses each by leave-one-out likelihood.

    Attributes
    ----------
    bandwidth_ : (3,).
    warp_prior_ : the Gaussian on the warp between two glyphs, for `Recognizer`'s solver.

    Examples
    --------
    >>> angles = np.random.default_rng(0).normal(0, 0.2, 200)
    >>> density = TransformDensity().fit(Affine.from_parts(rotation=angles))
    >>> upright, upside_down = density.score_samples(Affine.from_parts(rotation=[0, np.pi]))
    >>> bool(upright > upside_down + 20)
    True
    """

    def __init__(self, bandwidth: ArrayLike | None = None) -> None:
        self.bandwidth = bandwidth

    def fit(self, transforms: Any, y: None = None) -> Self:
        """Learn from transforms that each carry a class's canonical form to one of its images.

        Parameters
        ----------
        transforms : an `Affine` batch, (n, 3, 3) matrices, a fitted `Congealer`, or a list of
            these. A `Congealer` gives its converged images, and with elastic motion their bends.
        """
        linear, coefficients = _observations(transforms)
        if len(linear) < 2:
            raise InputError("A density needs at least two transforms.")
        chosen = np.sort(np.random.default_rng(0).permutation(len(linear))[:_MAX_CENTRES])
        self.kernels_ = KernelDensity.fit(linear[chosen], self.bandwidth)
        self.warp_prior_ = _warp_prior(linear, coefficients)
        return self

    @property
    def bandwidth_(self) -> Array:
        return self.kernels_.bandwidth

    def score_samples(self, transforms: Any) -> Array:
        """The log density of each transform. A mirror image has -inf unless some were seen."""
        check_is_fitted(self)
        linear = _affine(getattr(transforms, "transforms_", transforms)).linear
        return self.kernels_.log_density(linear.reshape(-1, 2, 2)).reshape(linear.shape[:-2] or 1)

    def score(self, transforms: Any, y: None = None) -> float:
        """The total log density."""
        return float(self.score_samples(transforms).sum())

    def score_turns(self, angles: ArrayLike) -> Array:
        """The log odds that two images of one class differ by each angle rather than by none."""
        check_is_fitted(self)
        return self.kernels_.log_turn_odds(np.asarray(angles, float))

    def sample(
        self, n_samples: int = 1, random_state: Any = None, centre: ArrayLike = (0, 0)
    ) -> Affine:
        """Random transforms, (n_samples,), that leave the (x, y) point `centre` in place."""
        check_is_fitted(self)
        linear = self.kernels_.sample(n_samples, np.random.default_rng(random_state))
        return Affine(np.dstack([linear, centre - linear @ np.asarray(centre, float)]))

    @classmethod
    def default(cls) -> Self:
        """The density that ships with congeal, learned from Omniglot's background alphabets."""
        density, arrays = cls(), default_arrays()
        density.kernels_ = KernelDensity(arrays["centres"], arrays["bandwidth"])
        density.warp_prior_ = default_warp_prior()
        return density

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))


def _affine(transforms: Any) -> Affine:
    if isinstance(transforms, Projective) and not isinstance(transforms, Affine):
        raise InputError("A density is on affine transforms; congeal with another motion.")
    affine = Affine(transforms)
    if (affine.scale < 1e-12).any():
        raise InputError("A transform that flattens the plane has no density.")
    return affine


def _observations(transforms: Any) -> tuple[Array, Array]:
    """Linear parts (n, 2, 2), and warp coefficients (n, 2, modes) that are NaN where unseen."""
    if isinstance(transforms, list | tuple) and any(
        hasattr(part, "fit") or isinstance(part, Projective) for part in transforms
    ):
        linear, coefficients = zip(*map(_observations, transforms), strict=True)
        return np.concatenate(linear), np.concatenate(coefficients)
    if not hasattr(transforms, "fit"):
        parts = _affine(transforms).linear.reshape(-1, 2, 2)
        return parts, np.full((len(parts), 2, MODES), np.nan)
    check_is_fitted(transforms)
    aligned = transforms.alignment_
    affine, side = _affine(aligned.transforms), np.sqrt(np.prod(aligned.frame_shape))
    # An image's own size is no part of its pose.
    zoom = np.sqrt(aligned.image_shapes.prod(axis=1)) / side if np.ptp(affine.scale) > 1e-9 else 1
    zoom = np.reshape(zoom, (-1, 1))
    centres = affine.map_points((np.array(aligned.frame_shape[::-1]) - 1) / 2)
    seen = np.full((len(aligned), 2, MODES), np.nan)
    seen[..., 0] = (centres - (aligned.image_shapes[:, ::-1] - 1) / 2) / (zoom * side)
    if aligned.bends is not None:
        seen[..., -BENDS:] = aligned.bends / side
    return (affine.linear / zoom[..., None])[aligned.converged], seen[aligned.converged]


def _warp_prior(linear: Array, coefficients: Array) -> WarpPrior:
    """The warp between two glyphs, which has twice the covariance of each one's own."""
    unmirrored = np.where(np.linalg.det(linear)[:, None, None] < 0, linear * [-1, 1], linear)
    angles, strains = polar_parts(unmirrored)
    # Turns beyond the solver's reach are separate starts. They must not make its shears cheap too.
    directions = np.exp(1j * angles)
    turns = np.angle(directions / np.exp(1j * np.angle(directions.mean())))
    turns *= min(1, _MOST_TURN / (turns.std() + 1e-12))
    coefficients = coefficients.copy()
    coefficients[..., 1:AFFINE_MODES] = strains + turns[:, None, None] * np.array([[0, -1], [1, 0]])
    coefficients = coefficients.reshape(len(linear), -1)

    is_seen = np.isfinite(coefficients)
    counts = is_seen.sum(axis=0)
    means = np.nansum(coefficients, axis=0) / np.maximum(counts, 1)
    # Scaled so that a mode seen in only some of the warps keeps its own variance.
    centred = np.where(is_seen, coefficients - means, 0) * np.sqrt(
        2 * len(linear) / np.maximum(counts, 1)
    )
    covariance, by_hand = (
        WarpPrior.from_coefficients(centred).covariance,
        WarpPrior.by_hand().covariance,
    )
    is_same_kind = np.equal.outer(counts > 0, counts > 0)
    covariance = np.where(np.outer(counts, counts) > 0, covariance, by_hand) * is_same_kind
    held = np.minimum(1, _MOST_SLACK * np.sqrt(np.diag(by_hand) / np.diag(covariance)))
    return WarpPrior(covariance * np.outer(held, held))
