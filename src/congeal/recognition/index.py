"""Examples arranged for search: views sorted by class, their descriptors, and class statistics."""

from dataclasses import dataclass

import numpy as np

from congeal.arrays import Array
from congeal.linear import PCA, ClassGaussians
from congeal.parallel import map_chunks
from congeal.recognition.examples import Examples, Rows, to_ink
from congeal.recognition.features import Features
from congeal.recognition.shortlist import nearest_in_each_class
from congeal.recognition.views import Poses, posed

SUBSPACE = 160
_GAUSSIAN_FROM = 30  # Examples that every class must have before Gaussians are fitted.
_DEPTH = 8  # Examples of a class that may be aligned.
_TWIN_COST = 0.3  # Two classes nearer than this share of the usual cost have like shapes.


@dataclass(frozen=True)
class Views(Rows):
    """Examples in poses: whose each is, which pose, its uint8 frame, and its descriptor."""

    owner: Array
    pose: Array
    frames: Array
    descriptors: Array

    @classmethod
    def of(
        cls,
        examples: Examples,
        owner: Array,
        pose: Array,
        poses: Poses,
        features: Features,
        n_jobs: int | None,
    ) -> "Views":
        """Draw and describe example `owner[i]` in pose `pose[i]`, where pose 0 is as given."""
        frames = examples.frames[owner]

        def describe(rows: slice) -> Array:
            moved = rows.start + np.flatnonzero(pose[rows])
            if len(moved):
                moments = examples.moments[owner[moved]]
                frames[moved] = posed(frames[moved], moments, poses[pose[moved]])
            return features.describe(to_ink(frames[rows])).astype(np.float16)

        parts = map_chunks(describe, len(owner), 128, n_jobs, "Describing examples")
        return cls(owner, pose, frames, np.concatenate(parts))


class ExampleIndex:
    """Finds each class's nearest examples by their descriptors.

    Attributes
    ----------
    views : sorted by class, then by example.
    usual_cost : (views,). What a view costs against the other classes, relative to the mean. A
        plain shape is near to everything, and would otherwise attract wrong matches.
    twins : (classes, classes) bool. Classes of like shape, such as o and O.
    """

    def __init__(self, views: Views, class_index: Array, poses: Poses) -> None:
        self.views = views = views[np.lexsort((views.pose, views.owner, class_index[views.owner]))]
        self.counts = np.bincount(class_index)
        self.view_class = view_class = class_index[views.owner]
        self._class_starts = np.searchsorted(view_class, np.arange(len(self.counts) + 1))
        self.pose_cost = poses.cost[views.pose].astype(np.float32)

        vectors = views.descriptors.astype(np.float32)
        as_given = views.pose == 0
        means = np.array(
            [
                vectors[start:stop][as_given[start:stop]].mean(axis=0)
                for start, stop in zip(self._class_starts, self._class_starts[1:], strict=False)
            ]
        )
        self.usual_cost, between = _usual_costs(vectors, view_class, means)
        means /= np.linalg.norm(means, axis=1, keepdims=True) + 1e-20
        self.twins = 2 - 2 * means @ means.T < _TWIN_COST * max(between, 0.6)

        self._subspace: PCA | None = None
        self._gaussians: ClassGaussians | None = None
        if self.counts.min() >= _GAUSSIAN_FROM and len(self.counts) > 1:
            sample = vectors[:: -(-len(vectors) // 20_000)]
            self._subspace = PCA(min(SUBSPACE, *sample.shape)).fit(sample)
            vectors = self._project(vectors)
            self._gaussians = ClassGaussians.fit(vectors, view_class)
            self.usual_cost[:] = 1  # The Gaussians already price a plain shape.
        self._vectors = vectors
        self._price = np.vecdot(vectors, vectors) + self.pose_cost

    def _project(self, descriptors: Array) -> Array:
        if self._subspace is None:
            return descriptors
        axes = self._subspace.components_.T.astype(np.float32)
        return descriptors @ axes - self._subspace.mean_.astype(np.float32) @ axes

    def nearest(self, descriptors: Array) -> tuple[Array, Array, Array | None]:
        """Squared distances and views, (n, classes, m), and Gaussian log-densities if fitted."""
        vectors = self._project(descriptors)
        shape = (len(vectors), len(self.counts), min(_DEPTH, self.counts.max()))
        costs, views = np.empty(shape, np.float32), np.empty(shape, np.int64)
        similarity = vectors @ self._vectors.T
        nearest_in_each_class(
            similarity, self._price, self.views.owner, self._class_starts, costs, views
        )
        costs += np.vecdot(vectors, vectors)[:, None, None]
        np.maximum(costs, 0, out=costs)
        return costs, views, self._gaussians.log_density(vectors) if self._gaussians else None


def _usual_costs(vectors: Array, view_class: Array, means: Array) -> tuple[Array, float]:
    """Each view's mean cost against the other classes, over the mean of that; and that mean."""
    if len(means) < 2:
        return np.ones(len(vectors), np.float32), 0.0
    others = (means.sum(axis=0) - means) / (len(means) - 1)
    similarity = np.concatenate(
        map_chunks(
            lambda rows: np.vecdot(vectors[rows], others[view_class[rows]]), len(vectors), 4096, 1
        )
    )
    costs = np.maximum(2 - 2 * similarity, 0.05)
    # A few classes say little about what is usual.
    trust = (len(means) - 2) / len(means)
    return (costs / costs.mean()) ** trust, float(costs.mean())
