"""Where training batches come from. A batch holds a few alphabets, so look-alikes meet in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from congeal.arrays import Array
from congeal.training.inking import draw
from congeal.training.shapes import EXTENT, FIELD, Shapes

_VIEWS = 3  # Drawings of each class in a batch.


@dataclass(frozen=True)
class Source:
    """A share of every batch.

    Attributes
    ----------
    sample : called with (classes, views, rng); returns `views` drawings of each class in turn.
    classes : how many classes to ask for.
    looseness : how far to bend the drawings. Handwriting needs less than print.
    wear : from 0 to 1, how much damage to do. Fine differences are learned only from clean ink.
    """

    sample: Callable[[int, int, np.random.Generator], Shapes]
    classes: int
    looseness: float
    wear: float


def draw_batch(sources: Sequence[Source], rng: np.random.Generator) -> tuple[Array, Array]:
    """Glyphs (n, 32, 32) float32, three of each class, and their classes (n,) from 0."""
    parts = [source.sample(source.classes, _VIEWS, rng) for source in sources]
    settings = [(source.looseness, source.wear) for source in sources]
    looseness, wear = np.repeat(settings, [len(part) for part in parts], axis=0).T
    return draw(Shapes.join(parts), looseness, wear, rng), np.arange(len(wear)) // _VIEWS


class Alphabets:
    """Labelled drawings, grouped into alphabets. Quarter turns and mirrors make 8 of each.

    Parameters
    ----------
    shapes : the n drawings.
    character, alphabet : (n,) labels of any type.
    """

    def __init__(self, shapes: Shapes, character: Array, alphabet: Array) -> None:
        self._shapes = shapes
        self._alphabets = [
            [rows[same] for same in groups_of(character[rows])] for rows in groups_of(alphabet)
        ]
        # The root keeps a huge alphabet from crowding out the others.
        sizes = np.cbrt([len(rows) for rows in groups_of(alphabet)])
        self._shares = sizes / sizes.sum()

    def sample(self, classes: int, views: int, rng: np.random.Generator) -> Shapes:
        """Draw up to `classes` characters of one alphabet, by different hands where it can."""
        characters = self._alphabets[rng.choice(len(self._alphabets), p=self._shares)]
        return self._shapes[choose(characters, classes, views, rng)].turned(int(rng.integers(8)))

    def compounds(self, classes: int, views: int, rng: np.random.Generator) -> Shapes:
        """Join each of a few characters to each of a few smaller ones, as syllabaries do.

        The results differ in only one part, which teaches the network to look at every part.
        """
        bases = self.sample(3, classes // 3 * views, rng)
        marks = self.sample(classes // 3, 3 * views, rng)
        base_rows = np.arange(len(bases)).reshape(-1, classes // 3, views)
        mark_rows = np.arange(len(marks)).reshape(-1, 3, views).swapaxes(0, 1)
        mark_rows = mark_rows[: len(base_rows)]
        base_rows = base_rows[:, : mark_rows.shape[1]]
        bases, marks = bases[base_rows.ravel()], marks[mark_rows.ravel()]

        size, side = rng.uniform(0.5, 1), rng.uniform(0, 2 * np.pi)
        way = np.array([np.cos(side), np.sin(side)])
        offset = way * rng.uniform(0.75, 1) * (1 + size) * EXTENT / 2
        offsets = offset + rng.normal(0, 2, (len(bases), 2))
        sizes = size * np.exp(rng.normal(0, 0.12, len(bases)))
        return _overlay(bases, marks, sizes, offsets)


def choose(characters: list[Array], classes: int, views: int, rng: np.random.Generator) -> Array:
    """`views` of the rows of each of up to `classes` characters, repeated only if too few."""
    chosen = rng.permutation(len(characters))[:classes]
    return np.concatenate([np.resize(rng.permutation(characters[i]), views) for i in chosen])


def groups_of(labels: Array) -> list[Array]:
    """The rows that hold each distinct label."""
    _, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return np.split(np.argsort(index, kind="stable"), np.cumsum(counts)[:-1])


def _overlay(bases: Shapes, marks: Shapes, sizes: Array, offsets: Array) -> Shapes:
    """Lay each mark, scaled by its size and moved by its offset, over its base."""
    reach = sizes[:, None] * EXTENT / 2
    low, high = np.minimum(-EXTENT / 2, offsets - reach), np.maximum(EXTENT / 2, offsets + reach)
    scales, centres = EXTENT / (high - low).max(axis=1), (low + high) / 2
    base_lines = bases.distances() + bases.pen[:, None, None]
    mark_lines = marks.distances() + marks.pen[:, None, None]
    for i, (scale, centre) in enumerate(zip(scales, centres, strict=True)):
        base = _placed(base_lines[i], scale, -scale * centre)
        mark = _placed(mark_lines[i], scale * sizes[i], scale * (offsets[i] - centre))
        base_lines[i] = np.minimum(base, mark)
    length = scales * (bases.length + sizes * marks.length)
    # Small marks clog long before the whole drawing is covered, so ask for a finer pen.
    return Shapes.from_distances(base_lines, np.zeros(len(bases)), 2 * length)


def _placed(distances: Array, scale: float, shift: Array) -> Array:
    placement = np.column_stack([scale * np.eye(2), (1 - scale) * (FIELD - 1) / 2 + shift])
    return cv2.warpAffine(distances * np.float32(scale), placement, (FIELD, FIELD), borderValue=16)
