"""Miller's classifier: P(image | class) = P(canonical image | class) x P(transform).

Each class is congealed into canonical examples. An image is carried to each class's mean, and
scored by the style of what arrives and the likelihood of the transform that took it there.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from congeal.alignment import Congealer
from congeal.alignment.matching import TRANSFORM_WEIGHT, Alignment, GlyphMatcher, warped
from congeal.arrays import Array
from congeal.geometry import Affine, TransformDensity
from congeal.geometry.warp_prior import AFFINE_MODES, MODES, WarpPrior
from congeal.recognition.examples import Examples, to_bytes, to_ink
from congeal.recognition.features import Features
from congeal.recognition.index import ExampleIndex
from congeal.recognition.scoring import Scorer, Shortlist

_COST_OF_A_NAT = 2 * TRANSFORM_WEIGHT
_LOG_COST_OF_A_NAT = 0.005  # Puts a subspace's log density on the scale of the other scores.


def congealed(examples: Examples, class_index: Array, n_jobs: int | None) -> Examples:
    """The examples, each class aligned to itself. One that does not align stays as it was."""
    frames = examples.frames.copy()
    for label in np.flatnonzero(np.bincount(class_index) > 1):
        members = np.flatnonzero(class_index == label)
        ink = to_ink(frames[members])
        aligner = Congealer(motion="affine", n_jobs=n_jobs)
        aligned = to_bytes(np.clip(aligner.fit_transform(ink), 0, 1))
        frames[members[aligner.converged_]] = aligned[aligner.converged_]
    return replace(examples, frames=frames)


class CanonicalScorer(Scorer):
    """Style is the distance to the nearest canonical examples or, where the classes have enough of
    them, the density in the class's subspace."""

    def __init__(
        self, index: ExampleIndex, features: Features, matcher: GlyphMatcher, prior: Any
    ) -> None:
        self.index, self.features, self.matcher = index, features, matcher
        self._density = (
            None if isinstance(prior, WarpPrior) else prior or TransformDensity.default()
        )
        views = index.views
        # One mean for each class in each pose.
        keys, self._mean_of_view, counts = np.unique(
            np.column_stack([index.view_class, views.pose]), False, True, True, axis=0
        )
        sums = np.zeros((len(keys), *views.frames.shape[1:]), np.float32)
        np.add.at(sums, self._mean_of_view, to_ink(views.frames))
        self._means = matcher.prepare(sums / counts[:, None, None].astype(np.float32))

    def refine(self, glyphs: Array, shortlist: Shortlist) -> tuple[Array, Array]:
        """Carry each glyph to every class on its shortlist."""
        log_cost = np.empty(shortlist.classes.shape, np.float32)
        views = shortlist.views[:, :, 0].copy()
        rows = np.arange(len(glyphs))
        for rank, classes in enumerate(shortlist.classes.T):
            carried, descriptors = self._carry(glyphs, rows, views[:, rank])
            costs, nearest, log_density = self.index.nearest(descriptors)
            costs = costs[rows, classes] + carried.transform_cost[:, None]
            log_cost[:, rank], views[:, rank] = self._log_costs(costs, nearest[rows, classes])
            if log_density is not None:
                nats = carried.transform_cost / _COST_OF_A_NAT - log_density[rows, classes]
                log_cost[:, rank] = _LOG_COST_OF_A_NAT * nats
        if log_density is not None:
            log_cost += shortlist.log_cost[:, :1] - log_cost.min(axis=1, keepdims=True)
        return log_cost, views

    def align(self, glyphs: Array, rows: Array, views: Array) -> tuple[Alignment, Alignment]:
        """The transform to each view's class, and the style against that view. It goes one way."""
        carried, descriptors = self._carry(glyphs, rows, views)
        gaps = descriptors - self.index.views.descriptors[views]
        carried = replace(carried, style_cost=np.vecdot(gaps, gaps))
        return carried, carried

    def _carry(self, glyphs: Array, rows: Array, views: Array) -> tuple[Alignment, Array]:
        pairs = np.column_stack([rows, self._mean_of_view[views]])
        carried = self.matcher.align(self.matcher.prepare(glyphs), self._means, pairs)
        if self._density is not None and self.matcher.motion == "affine" and len(rows):
            linear = np.eye(2) + carried.warp.reshape(-1, 2, MODES)[:, :, 1:AFFINE_MODES]
            transforms = Affine(np.pad(np.vstack([[np.eye(2)], linear]), ((0, 0), (0, 0), (0, 1))))
            scores = self._density.score_samples(transforms)
            nats = np.clip(scores[0] - scores[1:], 0, 1000).astype(np.float32)
            carried = replace(carried, transform_cost=_COST_OF_A_NAT * nats)
        return carried, self.features.describe(warped(glyphs[rows], carried.warp))
