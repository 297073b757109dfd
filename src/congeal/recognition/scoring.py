"""Score glyphs against the examples: shortlist by descriptor, and align what is left in doubt."""

from dataclasses import dataclass, replace

import numpy as np

from congeal.alignment.matching import Alignment, GlyphMatcher, Prepared
from congeal.arrays import Array
from congeal.images import ImageSet
from congeal.operators.ink import CERTAIN
from congeal.operators.normalising import Normalised, normalise
from congeal.parallel import chunk_slices
from congeal.recognition.examples import Rows, Sizes, to_ink
from congeal.recognition.features import Features
from congeal.recognition.index import ExampleIndex
from congeal.recognition.shortlist import class_costs

CANDIDATES = 16  # Classes kept for each image; the rest get no probability.
COST_FLOOR = 0.04  # Below this, costs differ by resampling and noise rather than by shape.
PLAINNESS = 0.5  # The power of a view's usual cost by which its costs are divided.
MOST_ALIGNED = 8  # Classes, for one image.
GAUSSIAN_WEIGHT = 0.0007  # The log cost of one nat under a class's Gaussian.
_MOST_KEPT_PREPARED = 4096  # At 40 kB each.
_PAIRS_AT_ONCE = 256


@dataclass(frozen=True)
class Scores(Rows):
    """Each image's candidate classes.

    Attributes
    ----------
    classes, views : (n, k) int32. Each candidate, and its best view in the index.
    log_cost : (n, k) float32. Lower is better; differences are evidence.
    costs : (n, k) float32. The descriptors' squared distance to the class's nearest example.
    has_ink, problem, sizes : as found by normalising.
    """

    classes: Array
    views: Array
    log_cost: Array
    costs: Array
    has_ink: Array
    problem: Array
    sizes: Sizes

    @property
    def margin(self) -> Array:
        """(n,). The lead of the first candidate over the second, in log cost."""
        return self.log_cost[:, min(1, self.log_cost.shape[1] - 1)] - self.log_cost[:, 0]

    def best_first(self) -> "Scores":
        """The same, with each image's candidates sorted by log cost."""
        order = np.arange(len(self))[:, None], np.argsort(self.log_cost, axis=1, kind="stable")
        names = ("classes", "views", "log_cost", "costs")
        return replace(self, **{name: getattr(self, name)[order] for name in names})


@dataclass(frozen=True)
class Shortlist:
    """By descriptors alone: classes and log costs (n, k), best first; costs and views (n, k, m)."""

    classes: Array
    log_cost: Array
    costs: Array
    views: Array


class Scorer:
    """Scores each image on its own. It changes nothing, so threads may share it."""

    def __init__(self, index: ExampleIndex, features: Features, matcher: GlyphMatcher) -> None:
        self.index, self.features, self.matcher = index, features, matcher
        frames = index.views.frames
        is_small = len(frames) <= _MOST_KEPT_PREPARED
        self._prepared = matcher.prepare(to_ink(frames)) if is_small else None

    def read(self, images: ImageSet) -> tuple[Normalised, Array]:
        """Normalise and describe. Where either tone could be the ink, the better match decides."""
        glyphs = normalise(images, n_jobs=1)
        descriptors = self.features.describe(glyphs.images)
        unsure = np.flatnonzero((np.abs(glyphs.light_ink) < 0.35 * CERTAIN) & glyphs.has_ink)
        if len(unsure):
            lean = np.where(glyphs.light_ink[unsure] > 0, -np.inf, np.inf)
            flipped = normalise(images.select(unsure), lean=lean, n_jobs=1)
            others = self.features.describe(flipped.images)
            before, after = (
                self.index.nearest(rows)[0].min(axis=(1, 2))
                for rows in (descriptors[unsure], others)
            )
            margin = np.exp(0.1 * np.abs(glyphs.light_ink[unsure]))
            better = (after * margin < before) & flipped.has_ink
            descriptors[unsure[better]] = others[better]
            for name, column in vars(glyphs).items():
                column[unsure[better]] = getattr(flipped, name)[better]
        return glyphs, descriptors

    def score(self, images: ImageSet) -> tuple[Scores, Array]:
        """The scores of a chunk of images, and their descriptors."""
        glyphs, descriptors = self.read(images)
        shortlist = self._shortlist(descriptors)
        log_cost, views = self.refine(glyphs.images, shortlist)
        scores = Scores(
            shortlist.classes.astype(np.int32),
            views.astype(np.int32),
            log_cost,
            shortlist.costs[:, :, 0],
            glyphs.has_ink,
            glyphs.problem,
            Sizes.of(glyphs, images),
        )
        return scores.best_first(), descriptors

    def _shortlist(self, descriptors: Array) -> Shortlist:
        costs, views, log_density = self.index.nearest(descriptors)
        log_cost = self._log_costs(costs, views)[0]
        if log_density is not None:
            log_cost += GAUSSIAN_WEIGHT * (log_density.max(axis=1, keepdims=True) - log_density)
        classes = np.argsort(log_cost, axis=1, kind="stable")[:, :CANDIDATES]
        kept = np.arange(len(classes))[:, None], classes
        return Shortlist(classes, log_cost[kept], costs[kept], views[kept])

    def refine(self, glyphs: Array, shortlist: Shortlist) -> tuple[Array, Array]:
        """Each candidate's log cost and best view, after aligning those that are in doubt."""
        before, costs, views = shortlist.log_cost, shortlist.costs, shortlist.views
        best_views = views[:, :, 0].copy()
        in_doubt = before < before[:, :1] + self.features.doubt
        in_doubt[:, MOST_ALIGNED:] = False
        in_doubt &= in_doubt.sum(axis=1, keepdims=True) > 1
        if not in_doubt.any():
            return before, best_views
        aligned = np.full(costs.shape, np.inf, np.float32)
        chosen = np.nonzero(in_doubt[:, :, None] & np.isfinite(costs))
        aligned[chosen] = self._aligned_costs(glyphs, chosen[0], views[chosen])
        after, best_views[in_doubt] = self._log_costs(aligned[in_doubt], views[in_doubt])
        change = after - self._log_costs(costs[in_doubt], views[in_doubt])[0]
        moved = np.where(in_doubt, before, np.inf)
        moved[in_doubt] += self.features.alignment_weight * change
        # Alignment lowers every cost. It may reorder those in doubt, but their best keeps its
        # level, so that they stay comparable with the classes that were not aligned.
        lowest = np.where(in_doubt[:, :1], moved.min(axis=1, keepdims=True), 0)
        return np.where(in_doubt, moved - lowest + before[:, :1], before), best_views

    def _log_costs(self, costs: Array, views: Array) -> tuple[Array, Array]:
        """Reduce the last axis, a class's examples, to its log cost and its best view."""
        fair = (costs + np.float32(COST_FLOOR)) / self.index.usual_cost[views] ** PLAINNESS
        best = np.take_along_axis(views, fair.argmin(axis=-1)[..., None], axis=-1)[..., 0]
        return np.log(class_costs(np.sort(fair, axis=-1))), best

    def _aligned_costs(self, glyphs: Array, rows: Array, views: Array) -> Array:
        parts = []
        for pairs in chunk_slices(len(rows), len(rows) if self._prepared else _PAIRS_AT_ONCE):
            there, back = self.align(glyphs, rows[pairs], views[pairs])
            both = there.style_cost + there.transform_cost + back.style_cost + back.transform_cost
            parts.append(both / 2 + self.index.pose_cost[views[pairs]])
        return np.concatenate(parts)

    def align(self, glyphs: Array, rows: Array, views: Array) -> tuple[Alignment, Alignment]:
        """Align `glyphs[rows[i]]` to view `views[i]`, and that view to the glyph."""
        used, rows = np.unique(rows, return_inverse=True)
        queries: Prepared = self.matcher.prepare(glyphs[used])
        examples = self._prepared
        if examples is None:
            used, views = np.unique(views, return_inverse=True)
            examples = self.matcher.prepare(to_ink(self.index.views.frames[used]))
        pairs = np.column_stack([rows, views])
        return (
            self.matcher.align(queries, examples, pairs),
            self.matcher.align(examples, queries, pairs[:, ::-1]),
        )
