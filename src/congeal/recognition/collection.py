"""A set of images, scored once and labelled together, as often as answers come in."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from congeal.arrays import Array
from congeal.parallel import chunk_slices
from congeal.recognition import confidence
from congeal.recognition.examples import Rows
from congeal.recognition.graph import NeighbourGraph
from congeal.recognition.results import (
    ACCEPTED,
    BLANK,
    STATUSES,
    UNREADABLE,
    Labelling,
    labels_or_none,
)
from congeal.recognition.scoring import CANDIDATES, COST_FLOOR, Scores
from congeal.recognition.spreading import spread
from congeal.recognition.walk import Walk

_ANSWERED = -10.0  # A log cost that nothing outweighs.
# Answers are about odd images on the borders of classes. With the mass of an example, one would
# carry its class deep into the next.
_ANSWER_MASS = 0.05
_SPARE = 5.0
_UNREDUCED = 1.3  # Distances between points, times this, compare with those between descriptors.
_MISPLACED = (0.1, 0.3), (1, 6)  # Gaps in units of the text's size, and factors on the cost.
_PAIRS_AT_ONCE = 1 << 19
_PULL = 3.0  # As a neighbour, an example weighs as much as three images.


@dataclass(frozen=True)
class Candidates(Rows):
    """Each inked image's candidates, (n, k): class, best example, log cost, and descriptor cost."""

    classes: Array
    examples: Array
    log_cost: Array
    costs: Array


@dataclass(frozen=True)
class Decision:
    """For each inked image: its best and second candidate, and the cues to confidence."""

    candidates: Candidates
    best: Array
    second: Array
    cues: Array


class Collection:
    """Images that help each other. Make one with `Recognizer.collect`.

    Attributes
    ----------
    inked : (m,). The images that have ink; only they are nodes of the graph.
    points : (m, d). Their descriptors, reduced.
    graph : their `NeighbourGraph`, or None if there are none.
    """

    def __init__(
        self,
        scores: Scores,
        candidates: Candidates,
        points: Array,
        example_points: Array,
        example_classes: Array,
        classes: Array,
        example_counts: Array,
        calibration: str,
        n_jobs: int | None,
    ) -> None:
        self.inked, self._problem = np.flatnonzero(scores.has_ink), scores.problem
        self.points = points if scores.has_ink.all() else points[self.inked]
        self._candidates = candidates[self.inked, : _width(len(classes))]
        self._placement = scores.sizes.placement[self.inked]
        self._classes, self._example_counts = classes, example_counts
        self._calibration, self._n_jobs = calibration, n_jobs
        guesses = self._candidates.classes[:, 0]
        self.graph = NeighbourGraph(self.points, guesses, n_jobs) if len(self.inked) else None
        if self.graph:
            self._seeds = (*self.graph.nearest(example_points), example_classes)

    def label(
        self, answers: Mapping[int, Any] | None = None, names: Array | None = None
    ) -> Labelling:
        """Label every image.

        `answers` maps the positions of some images to their labels, which may be new ones. Those
        images serve as examples, numbered after the recogniser's own in the order given. `names`
        renames the recogniser's classes; classes that share a name become one.
        """
        if names is not None:
            return self._renamed(names).label(answers)
        answers = answers or {}
        classes = self._classes
        if new := [label for label in dict.fromkeys(answers.values()) if label not in classes]:
            classes = np.concatenate([classes, new])
        class_of = {label: index for index, label in enumerate(classes.tolist())}
        positions = np.fromiter(answers, np.int64, len(answers))
        given = np.array([class_of[label] for label in answers.values()], np.int64)

        label, runner_up, example = np.full((3, len(self._problem)), -1)
        sureness, status = np.zeros(len(label)), np.where(self._problem == "", BLANK, UNREADABLE)
        if self.graph:
            decision = self.decide(positions, given)
            found, rows = decision.candidates, np.arange(len(self.inked))
            label[self.inked] = found.classes[rows, decision.best]
            example[self.inked] = found.examples[rows, decision.best]
            if len(classes) > 1:
                runner_up[self.inked] = found.classes[rows, decision.second]
            judged = confidence.judge(decision.cues, self._calibration)
            sureness[self.inked], status[self.inked] = judged
        label[positions], sureness[positions], status[positions] = given, 1, ACCEPTED
        example[positions] = self._example_counts.sum() + np.arange(len(positions))
        return Labelling(
            labels_or_none(classes, label),
            sureness,
            np.array(STATUSES)[status],
            labels_or_none(classes, runner_up),
            example,
            self._problem,
        )

    def decide(self, positions: Array, given: Array) -> Decision:
        """Spread the evidence, with the images at `positions` known to be of classes `given`."""
        assert self.graph is not None
        found = self._candidates
        usable = np.flatnonzero(np.isin(positions, self.inked))
        if len(usable):
            nodes, given = np.searchsorted(self.inked, positions[usable]), given[usable]
            numbers = self._example_counts.sum() + usable
            found = self._with_answers(nodes, given, numbers)
        found = found[np.arange(len(found))[:, None], np.argsort(found.classes, axis=1)]
        walk = Walk(self.graph.weights, found.classes, len(self.graph.hubs), self._n_jobs)
        examples_a_class = float(np.median(self._example_counts))
        own = confidence.own_evidence(found.log_cost, found.costs, examples_a_class)
        pull = _PULL * self.graph.edge_weights(found.costs, self.graph.radius[:, None])
        sources = self._sources(*self._seeds, found.classes)
        if len(usable):
            share = np.bincount(given, minlength=found.classes.max() + 1) * _ANSWER_MASS
            share[len(self._classes) :] = 1
            near = self.graph.nearest(self.points[nodes])
            sources += share.clip(max=1)[found.classes] * self._sources(*near, given, found.classes)
        result = spread(walk, own, sources, pull)
        order = np.argsort(-result.evidence, axis=1, kind="stable")
        best, second = order[:, 0].copy(), order[:, min(1, order.shape[1] - 1)].copy()
        cost = found.costs[np.arange(len(best)), best]
        cues = confidence.cues(walk, own, result, cost, best, examples_a_class)
        return Decision(found, best, second, cues)

    def _sources(
        self, distances: Array, nodes: Array, seed_classes: Array, classes: Array
    ) -> Array:
        """Each class's mass, shared among the images nearest to its examples, by candidate.

        An example far from all of them may be of a class that is absent, so it gives less.
        """
        assert self.graph is not None
        weights = self.graph.edge_weights(distances, distances[:, -1:])
        weights /= np.bincount(seed_classes, weights.sum(axis=1))[seed_classes, None]
        closeness = (self.graph.radius[nodes] + COST_FLOOR) / (distances + COST_FLOOR)
        weights *= np.minimum(closeness, 1) ** 2
        columns = np.repeat(seed_classes, nodes.shape[1])
        shape = (len(classes), max(classes.max(), columns.max()) + 1)
        mass = sparse.csr_array((weights.ravel(), (nodes.ravel(), columns)), shape)
        reached = np.unique(nodes)
        sources = np.zeros(classes.shape, np.float32)
        sources[reached] = mass[reached[:, None], classes[reached]].toarray()
        return sources

    def _renamed(self, names: Array) -> "Collection":
        renamed = copy(self)
        renamed._classes, index = np.unique(names, return_inverse=True)
        renamed._example_counts = np.bincount(index, self._example_counts).astype(np.int64)
        if self.graph:
            found = replace(
                self._candidates, classes=index.astype(np.int32)[self._candidates.classes]
            )
            is_merge = len(renamed._classes) < len(names)
            renamed._candidates = _each_class_once([found], index.max() + 1) if is_merge else found
            renamed._seeds = (*self._seeds[:2], index[self._seeds[2]])
        return renamed

    def _with_answers(self, nodes: Array, given: Array, numbers: Array) -> Candidates:
        """The candidates, had these nodes been examples. They are compared without aligning."""
        points, rows, classes = self.points, np.arange(len(self.points)), np.unique(given)
        places, is_placed = self._placement, np.isfinite(self._placement).any()
        lengths, shape = np.vecdot(points, points), (len(rows), len(classes))
        examples, (log_cost, costs) = np.empty(shape, np.int32), np.empty((2, *shape), np.float32)
        for column, members in enumerate(np.flatnonzero(given == c) for c in classes):
            for chunk in chunk_slices(len(rows), _PAIRS_AT_ONCE // len(members) + 1):
                gaps = lengths[nodes[members]] - 2 * points[chunk] @ points[nodes[members]].T
                gaps = _UNREDUCED * np.maximum(gaps + lengths[chunk, None], 0)
                dear = gaps + COST_FLOOR
                if is_placed:  # Or an answer about an O would spread to every o.
                    dear *= _misplacement(places[chunk], places[nodes[members]])
                nearest = np.arange(len(gaps)), dear.argmin(axis=1)
                examples[chunk, column] = numbers[members[nearest[1]]]
                log_cost[chunk, column], costs[chunk, column] = np.log(dear[nearest]), gaps[nearest]
        log_cost[nodes, np.searchsorted(classes, given)] = _ANSWERED
        added = Candidates(
            np.broadcast_to(classes.astype(np.int32), shape), examples, log_cost, costs
        )
        if len(classes) > CANDIDATES:
            added = added[rows[:, None], np.argpartition(log_cost, CANDIDATES)[:, :CANDIDATES]]
        return _each_class_once([self._candidates, added], max(len(self._classes), classes[-1] + 1))


def _width(class_count: int) -> int:
    """Candidates kept for each image. Lists that differ between images are slower, so shorter."""
    return class_count if class_count <= CANDIDATES else CANDIDATES // 2


def _misplacement(these: Array, those: Array) -> Array:
    """The factor on the cost of each pair of glyphs, for unlike tops or bottoms on their lines."""
    top, bottom = (np.abs(these[:, None, edge] - those[:, edge]) for edge in (0, 1))
    return np.interp(np.nan_to_num(np.maximum(top, bottom)), *_MISPLACED).astype(np.float32)


def _each_class_once(parts: list[Candidates], class_count: int) -> Candidates:
    """The cheapest candidates of all the parts, with no class listed twice for an image."""
    first, width = parts[0], _width(class_count)
    rows = np.arange(len(first))[:, None]
    # Merging classes may leave an image too few. Others then stand in, dearer than any it had.
    dearest = first[rows, np.repeat(first.log_cost.argmax(axis=1)[:, None], width, axis=1)]
    spare = np.broadcast_to(np.arange(width, dtype=np.int32), dearest.classes.shape)
    parts = [*parts, replace(dearest, classes=spare, log_cost=dearest.log_cost + _SPARE)]
    both = Candidates(*map(np.hstack, zip(*(vars(part).values() for part in parts), strict=True)))
    # Log costs are far below a hundred, so one sort orders by class and then by cost.
    order = np.argsort(100.0 * both.classes + both.log_cost, axis=1, kind="stable")
    log_cost = both.log_cost[rows, order]
    log_cost[:, 1:][np.diff(both.classes[rows, order]) == 0] = np.inf
    return both[rows, order[rows, np.argsort(log_cost, axis=1)[:, :width]]]
