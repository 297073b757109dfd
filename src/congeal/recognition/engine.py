"""Everything that is derived from a recogniser's examples, and the passes over many images."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from congeal.alignment.matching import MOTIONS, GlyphMatcher
from congeal.arrays import Array
from congeal.errors import check_choice
from congeal.images import ImageSet
from congeal.parallel import map_chunks, single_threaded_blas
from congeal.recognition.canonical import CanonicalScorer, congealed
from congeal.recognition.collection import Candidates, Collection
from congeal.recognition.examples import Examples
from congeal.recognition.features import Features
from congeal.recognition.index import ExampleIndex, Views
from congeal.recognition.points import CHUNK, read_points
from congeal.recognition.priors import SMALL_TURN, poses_under, warp_prior_of
from congeal.recognition.scoring import Scorer, Scores
from congeal.recognition.size_evidence import size_costs
from congeal.recognition.views import Poses

_TURNED_A_CLASS = 16  # Beyond this many, a class's own examples cover the small turns.
_MOST_SEEDS = 4096


@dataclass(frozen=True)
class Settings:
    """A recogniser's parameters, checked and resolved."""

    features: Features
    matcher: GlyphMatcher
    poses: Poses
    prior: Any
    is_canonical: bool

    @classmethod
    def of(
        cls,
        features: Any,
        motion: str = "elastic",
        prior: Any = None,
        style: str = "examples",
        rotate: bool = False,
        mirror: bool = False,
    ) -> "Settings":
        check_choice("motion", motion, MOTIONS)
        check_choice("style", style, ("examples", "canonical"))
        features = Features.named(features)
        matcher = GlyphMatcher(warp_prior_of(prior), motion, features.maps)
        small_turns = motion in ("affine", "elastic") and style == "examples"
        poses = poses_under(prior, small_turns, rotate, mirror)
        return cls(features, matcher, poses, prior, style == "canonical")


class Engine:
    """A fitted recogniser's working parts. Immutable, so threads may share it."""

    @single_threaded_blas()  # Its idle threads would spin on, and slow the `predict` that follows.
    def __init__(
        self, examples: Examples, settings: Settings, n_jobs: int | None, known: Views | None = None
    ) -> None:
        self.examples, self.settings = examples, settings
        self.classes, self._class_index = np.unique(examples.labels, return_inverse=True)
        if settings.is_canonical:
            examples, known = congealed(examples, self._class_index, n_jobs), None
        owner, pose = self._wanted_views()
        new = owner > (known.owner.max() if known else -1)
        views = Views.of(examples, owner[new], pose[new], settings.poses, settings.features, n_jobs)
        views = Views.join([known, views]) if known else views
        self.index = ExampleIndex(views, self._class_index, settings.poses)
        parts = self.index, settings.features, settings.matcher
        self.scorer = (
            CanonicalScorer(*parts, settings.prior) if settings.is_canonical else Scorer(*parts)
        )

    def extended(self, added: Examples, n_jobs: int | None) -> "Engine":
        """An engine with more examples, which describes only those."""
        examples = Examples.join([self.examples, added])
        return Engine(examples, self.settings, n_jobs, self.index.views)

    def _wanted_views(self) -> tuple[Array, Array]:
        poses, order = self.settings.poses, np.argsort(self._class_index, kind="stable")
        by_class = self._class_index[order]
        rank = np.empty(len(order), np.int64)
        rank[order] = np.arange(len(order)) - np.searchsorted(by_class, by_class)
        is_essential = (np.abs(poses.angle) > SMALL_TURN) | poses.mirrored | (poses.angle == 0)
        owner, pose = np.nonzero((rank[:, None] < _TURNED_A_CLASS) | is_essential)
        return owner, pose

    def score(self, images: ImageSet, n_jobs: int | None) -> Scores:
        """Each image on its own, best candidate first."""

        def score(rows: slice) -> Scores:
            return self._with_sizes(self.scorer.score(images.select(rows))[0], False)

        return Scores.join(map_chunks(score, len(images), CHUNK, n_jobs) or [score(slice(0))])

    def collect(self, images: ImageSet, n_jobs: int | None) -> Collection:
        """Score the images and join them in a graph."""
        scale = self.settings.features.graph_scale
        parts, points, project = read_points(self.scorer.score, images, scale, n_jobs, "Matching")
        scores = self._with_sizes(Scores.join(parts), True)
        views = self.index.views
        candidates = Candidates(
            scores.classes,
            views.owner.astype(np.int32)[scores.views],
            scores.log_cost,
            scores.costs,
        )
        seeds = np.flatnonzero(views.pose == 0)
        if len(seeds) > _MOST_SEEDS:
            seed_classes = self._class_index[views.owner[seeds]]
            rank = np.arange(len(seeds)) - np.searchsorted(seed_classes, seed_classes)
            seeds = seeds[rank <= _MOST_SEEDS // len(self.classes)]
        return Collection(
            scores,
            candidates,
            points,
            project(views.descriptors[seeds]),
            self._class_index[views.owner[seeds]],
            self.classes,
            self.index.counts,
            self.settings.features.calibration,
            n_jobs,
        )

    def _with_sizes(self, scores: Scores, as_collection: bool) -> Scores:
        is_placed = np.isfinite(scores.sizes.placement).any()
        if not len(scores) or (self.index.twins.sum() <= len(self.classes) and not is_placed):
            return scores
        sizes = self.examples.sizes[self.index.views.owner[scores.views]]
        added = size_costs(
            scores, sizes, self.classes, self.index.twins, as_collection=as_collection
        )
        return replace(scores, log_cost=scores.log_cost + added).best_first()
