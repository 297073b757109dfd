"""Train the network, or adapt a trained one, on a user's labelled images."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch

from congeal.arrays import Array
from congeal.errors import InputError, check_count
from congeal.operators import normalise
from congeal.operators.learned import LearnedFeatures
from congeal.operators.normalising import frame_to_input
from congeal.operators.normalising_kernels import SIZE
from congeal.parallel import report_progress
from congeal.training.alphabets import Source, choose, draw_batch, groups_of
from congeal.training.descent import descend
from congeal.training.export import from_onnx, to_onnx
from congeal.training.inking import draw
from congeal.training.network import Network
from congeal.training.shapes import Shapes
from congeal.training.strokes import invented_alphabet

_STEPS, _STEPS_FROM_SCRATCH = 400, 5000
_OWN_GLYPHS, _MOST_CLASSES = 144, 48  # In a batch.
_REDRAWN, _LOOSENESS, _WEAR = 0.7, 0.8, 0.4  # The share of those that is drawn anew, and how.
# Invented letters keep the network able to tell apart symbols that have no examples.
_INVENTED = Source(invented_alphabet, classes=16, looseness=0.9, wear=0.7)
_FEWEST_TO_HOLD_OUT, _MOST_HELD_OUT, _TRIALS = 5, 50, 30


@dataclass(frozen=True)
class Training:
    """The result of `train_network`.

    Attributes
    ----------
    features : the new network. `features.network` is the contents of its ONNX file.
    losses : (steps,).
    left_out : why each image that could not be used was left out, by its index.
    held_out : how many images were kept from training, to measure the next two.
    accuracy_before, accuracy_after : the share of those that one example a class labels rightly,
        with the network that training started from (or else the shipped one) and with the new one.
        NaN if none was held out.
    """

    features: LearnedFeatures
    losses: Array
    left_out: dict[int, str]
    held_out: int
    accuracy_before: float
    accuracy_after: float


def train_network(
    images: Any,
    labels: Any,
    *,
    start: LearnedFeatures | None = None,
    from_scratch: bool = False,
    steps: int | None = None,
    random_state: int = 0,
) -> Training:
    """Train a feature map on labelled images, on a GPU where there is one.

    A fifth of each class that has five images or more, up to 50, is held out for measuring.

    Parameters
    ----------
    images, labels : n images in any form that congeal accepts, and n labels.
    start : the network to adapt; by default the shipped one.
    from_scratch : start from random weights instead.
    steps : batches of about 200 glyphs; by default 400, or 5,000 from scratch.
    """
    if from_scratch and start is not None:
        raise InputError("Training starts either from a network or from scratch, not both.")
    if steps is None:
        steps = _STEPS_FROM_SCRATCH if from_scratch else _STEPS
    check_count("steps", steps)
    found, labels = normalise(images), np.asarray(labels)
    if labels.shape != (len(found),):
        raise InputError(f"Expected one label for each of {len(found)} images; got {labels.shape}.")
    usable = found.has_ink
    glyphs, classes = found.images[usable], groups_of(labels[usable].astype(str))
    if len(classes) < 2:
        raise InputError("Training needs readable, non-blank images of at least two classes.")

    rng = np.random.default_rng(random_state)
    held_out, trained_on = _hold_out(classes, rng)
    shapes = Shapes.from_ink(map(_as_written, glyphs, found.moments[usable]))

    def next_batch() -> tuple[Array, Array]:
        return _batch(glyphs, shapes, trained_on, rng)

    typical = np.concatenate([next_batch()[0] for _ in range(3)])
    start = start or LearnedFeatures()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(random_state)
        network = Network() if from_scratch else from_onnx(start.network, typical)
    rate = (0.7 if from_scratch else 0.08) / np.sqrt(max(steps, _STEPS))
    losses = []
    for loss in descend(network, next_batch, lambda done: done / steps, rate):
        losses.append(loss)
        report_progress("Training", len(losses), steps)

    features = LearnedFeatures.from_bytes(to_onnx(network, typical))
    before, after = (_accuracy(each, glyphs, trained_on, held_out) for each in (start, features))
    count = sum(map(len, held_out))
    left_out = {int(i): found.problem[i] or "it is blank" for i in np.flatnonzero(~usable)}
    return Training(features, np.array(losses), left_out, count, before, after)


def _hold_out(classes: list[Array], rng: np.random.Generator) -> tuple[list[Array], list[Array]]:
    parts = [
        np.split(rng.permutation(rows), [min(len(rows) // _FEWEST_TO_HOLD_OUT, _MOST_HELD_OUT)])
        for rows in classes
    ]
    return [part[0] for part in parts], [part[1] for part in parts]


def _as_written(glyph: Array, moments: Array) -> Array:
    """Give a normalised glyph back its aspect and slant, since redrawing normalises it again."""
    linear = frame_to_input(moments[None])[0]
    linear *= 2 / linear.diagonal().max()
    shift = (3 * SIZE - 1) / 2 - linear.sum(axis=1) * (SIZE - 1) / 2
    return cv2.warpAffine(glyph, np.column_stack([linear, shift]), (3 * SIZE, 3 * SIZE))


def _batch(
    glyphs: Array, shapes: Shapes, classes: list[Array], rng: np.random.Generator
) -> tuple[Array, Array]:
    count = min(len(classes), _MOST_CLASSES)
    views = _OWN_GLYPHS // count
    rows = choose(classes, count, views, rng)
    own, redrawn = glyphs[rows], rng.random(len(rows)) < _REDRAWN
    each = np.ones(redrawn.sum())
    own[redrawn] = draw(shapes[rows[redrawn]], _LOOSENESS * each, _WEAR * each, rng)
    invented, invented_classes = draw_batch([_INVENTED], rng)
    own_classes = np.arange(len(rows)) // views
    return np.concatenate([own, invented]), np.concatenate([own_classes, count + invented_classes])


def _accuracy(
    features: LearnedFeatures, glyphs: Array, examples: list[Array], queries: list[Array]
) -> float:
    """Label the queries by the nearest of one random example a class, over several draws."""
    truth = np.repeat(np.arange(len(queries)), [len(rows) for rows in queries])
    if not len(truth):
        return np.nan
    described, rng = features.transform(glyphs[np.concatenate(queries)]), np.random.default_rng(0)
    draws = (glyphs[[rng.choice(rows) for rows in examples]] for _ in range(_TRIALS))
    answers = [(described @ features.transform(draw).T).argmax(axis=1) for draw in draws]
    return float(np.mean(answers == truth))
