"""A set of images, scored once and labelled together, as often as answers come in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from congeal.arrays import Array
from congeal.recognition import confidence
from congeal.recognition.examples import Rows
from congeal.recognition.graph import SHARPNESS, NeighbourGraph, edge_weights
from congeal.recognition.results import STATUSES, Labelling, labels_or_none
from congeal.recognition.scoring import CANDIDATES, COST_FLOOR, Scores
from congeal.recognition.spreading import spread
from congeal.recognition.walk import Walk

_ANSWERED = -10.0  # A log cost that nothing outweighs.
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
        self._candidates = candidates[self.inked]
        self._classes, self._example_counts = classes, example_counts
        self._calibration, self._n_jobs = calibration, n_jobs
        self.graph = NeighbourGraph(self.points, n_jobs) if len(self.inked) else None
        if self.graph:
            self._seeds = (*self.graph.nearest(example_points), example_classes)

    def label(self, answers: Mapping[int, Any] | None = None) -> Labelling:
        """Label every image.

        `answers` maps the positions of some images to their labels, which may be new ones. Those
        images serve as examples, numbered after the recogniser's own in the order given.
        """
        answers = answers or {}
        classes = self._classes
        if new := [label for label in dict.fromkeys(answers.values()) if label not in classes]:
            classes = np.concatenate([classes, new])
        class_of = {label: index for index, label in enumerate(classes.tolist())}
        positions = np.fromiter(answers, np.int64, len(answers))
        given = np.array([class_of[label] for label in answers.values()], np.int64)

        label, runner_up, example = np.full((3, len(self._problem)), -1)
        sureness, status = np.zeros(len(label)), np.where(self._problem == "", 3, 4)
        if self.graph:
            decision = self.decide(positions, given)
            found, rows = decision.candidates, np.arange(len(self.inked))
            label[self.inked] = found.classes[rows, decision.best]
            example[self.inked] = found.examples[rows, decision.best]
            if len(classes) > 1:
                runner_up[self.inked] = found.classes[rows, decision.second]
            judged = confidence.judge(decision.cues, self._calibration)
            sureness[self.inked], status[self.inked] = judged
        label[positions], sureness[positions], status[positions] = given, 1, 0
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
        found, seeds = self._candidates, self._seeds
        usable = np.flatnonzero(np.isin(positions, self.inked))
        if len(usable):
            nodes, given = np.searchsorted(self.inked, positions[usable]), given[usable]
            found = self._with_answers(nodes, given, self._example_counts.sum() + usable)
            more = (*self.graph.nearest(self.points[nodes]), given)
            seeds = tuple(np.concatenate(pair) for pair in zip(seeds, more, strict=True))
        found = found[np.arange(len(found))[:, None], np.argsort(found.classes, axis=1)]
        walk = Walk(self.graph.weights, found.classes, self._n_jobs)
        own = confidence.own_evidence(found.log_cost, found.costs, np.median(self._example_counts))
        pull = _PULL * np.exp(
            -SHARPNESS * found.costs / (self.graph.radius[:, None] + np.float32(1e-5))
        )
        result = spread(walk, own, self._sources(*seeds, found.classes), pull)
        order = np.argsort(-result.evidence, axis=1, kind="stable")
        best, second = order[:, 0].copy(), order[:, min(1, order.shape[1] - 1)].copy()
        cost = found.costs[np.arange(len(best)), best]
        return Decision(found, best, second, confidence.cues(walk, own, result, cost, best))

    def _sources(
        self, distances: Array, nodes: Array, seed_classes: Array, classes: Array
    ) -> Array:
        """Each class's mass, shared among the images nearest to its examples, by candidate.

        An example far from all of them may be of a class that is absent, so it gives less.
        """
        assert self.graph is not None
        weights = edge_weights(distances)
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

    def _with_answers(self, nodes: Array, given: Array, numbers: Array) -> Candidates:
        """The candidates, had these nodes been examples. They are compared without aligning."""
        old, rows = self._candidates, np.arange(len(self.points))
        lengths = np.vecdot(self.points, self.points)
        classes = np.unique(given)
        added = Candidates(
            np.tile(classes.astype(np.int32), (len(rows), 1)),
            np.empty((len(rows), len(classes)), np.int32),
            *np.empty((2, len(rows), len(classes)), np.float32),
        )
        for column, members in enumerate(np.flatnonzero(given == c) for c in classes):
            costs = lengths[nodes[members]] - 2 * self.points @ self.points[nodes[members]].T
            nearest = costs.argmin(axis=1)
            added.examples[:, column] = numbers[members[nearest]]
            added.costs[:, column] = np.maximum(costs[rows, nearest] + lengths, 0)
        np.log(added.costs + COST_FLOOR, out=added.log_cost)
        added.log_cost[nodes, np.searchsorted(classes, given)] = _ANSWERED
        both = Candidates(
            *map(np.hstack, zip(vars(old).values(), vars(added).values(), strict=True))
        )
        # A class may now be listed twice; its dearer entry sorts last and is cut.
        both = both[rows[:, None], np.lexsort((both.log_cost, both.classes))]
        both.log_cost[:, 1:][np.diff(both.classes) == 0] = np.inf
        width = min(CANDIDATES, max(len(self._classes), classes.max() + 1))
        return both[rows[:, None], np.argsort(both.log_cost, axis=1)[:, :width]]
