"""The results of a run, as corrections change them: what all three commands have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from congeal.arrays import Array
from congeal.files.corrections import Corrections, content_keys, corrected_images_folder
from congeal.files.examples import read_examples
from congeal.images import ImageSet
from congeal.recognition import Collection, Labelling, Recognizer
from congeal.recognition.examples import Examples


class Results(ABC):
    """The images of one run, and how to label them and write their files under any corrections.

    Attributes
    ----------
    table : one row for each image, with its `file`, or its `page`, line, word and box.
    """

    files: str  # What a correction updates, in words.

    def __init__(
        self, folder: Path, images: ImageSet, table: pd.DataFrame, n_jobs: int | None
    ) -> None:
        self.folder, self.images, self.table, self.n_jobs = folder, images, table, n_jobs

    @cached_property
    def keys(self) -> Array:
        """Each image's content key."""
        return content_keys(self.images, self.n_jobs)

    @cached_property
    def placed_keys(self) -> Array:
        """Keys that also tell apart a screenshot's identical glyphs, by where they are."""
        if "page" not in self.table:
            return self.keys
        return self.keys + [f"@{x},{y}" for x, y in self.table[["x", "y"]].to_numpy().tolist()]

    @property
    @abstractmethod
    def collection(self) -> Collection:
        """The images, scored once."""

    def label(self, corrections: Corrections) -> Labelling:
        """Every image's label, as text."""
        result = self._recognised(corrections)
        if not (pieces := self.pieces_by_row(corrections)):
            return result
        is_piece, label = np.zeros(len(result), bool), result.label.astype(object)
        is_piece[list(pieces)], label[list(pieces)] = True, list(pieces.values())
        return replace(
            result,
            label=label.astype(str),
            confidence=np.where(is_piece, 1, result.confidence),
            status=np.where(is_piece, "accepted", result.status),
            example=np.where(is_piece, -1, result.example),
        )

    @abstractmethod
    def _recognised(self, corrections: Corrections) -> Labelling:
        """The labels, before any pieces are joined."""

    @abstractmethod
    def renamed(self, corrections: Corrections, old: str, new: str) -> Corrections:
        """The corrections that give a whole class another name."""

    @abstractmethod
    def write(self, result: Labelling, corrections: Corrections) -> None:
        """Replace the files that must always be current."""

    @abstractmethod
    def draw(self, result: Labelling, corrections: Corrections) -> None:
        """Replace the report or the overlays, which take too long to follow each correction."""

    def are_unnamed(self, labels: Array) -> Array:
        """Whether each label only holds a place until the user gives a name."""
        return np.zeros(len(labels), bool)

    def where_taught(
        self, first: Labelling, second: Labelling, given_examples: int, corrections: Corrections
    ) -> Labelling:
        """The first labelling, but the second where that rests on a correction and is convincing.

        So a correction changes only images that resemble it, though the two were made differently.
        One answer may be a slip, so the accepted labels that it overturns are asked about.
        """
        is_same = first.label == second.label
        is_taught = second.example >= given_examples
        is_taught &= second.confidence >= np.where(is_same, first.confidence, 0.5)
        pairs = zip(vars(second).values(), vars(first).values(), strict=True)
        result = Labelling(*(np.where(is_taught, *pair) for pair in pairs))
        lone = [
            label for label, count in Counter(corrections.answers.values()).items() if count < 2
        ]
        is_rash = is_taught & ~is_same & (first.status == "accepted") & np.isin(second.label, lone)
        is_rash[list(self.by_row(corrections.answers))] = False
        return replace(
            result,
            confidence=np.where(is_rash, 0.5, result.confidence),
            status=np.where(is_rash, "doubtful", result.status),
        )

    def by_row(self, labels: Mapping[str, str]) -> dict[int, str]:
        """The entries of a mapping by key that concern these images, by row."""
        return _by_row(labels, self.keys) if labels else {}

    def pieces_by_row(self, corrections: Corrections) -> dict[int, str]:
        """The labels of the pieces that were joined."""
        return _by_row(corrections.pieces, self.placed_keys) if corrections.pieces else {}


class Recognised(Results):
    """Results that come from examples. Corrected images that are not in this run join those."""

    def __init__(
        self,
        folder: Path,
        images: ImageSet,
        table: pd.DataFrame,
        model: Recognizer,
        corrections: Corrections,
    ) -> None:
        super().__init__(folder, images, table, model.n_jobs)
        self.model, self.given_examples = model, len(model.examples_)
        # A class of such images is named for one of them, and has whatever label that has now.
        self._key_of_class: dict[str, str] = {}
        absent = set(corrections.answers) - set(self.keys) if corrections.answers else set()
        absent &= {file.stem for file in corrected_images_folder(folder).glob("*.png")}
        if absent:
            copies, keys = read_examples(corrected_images_folder(folder))
            is_absent = np.isin(keys, list(absent))
            first = {corrections.answers[key]: key for key in sorted(absent)}
            self._key_of_class = {f"\t{key}": key for key in first.values()}
            classes = mapped(keys[is_absent], lambda key: f"\t{first[corrections.answers[key]]}")
            added = Examples.read(copies.select(is_absent), classes, self.n_jobs)
            given = replace(model.examples_, labels=model.examples_.labels.astype(str))
            self.model = model.with_examples(Examples.join([given, added]))

    @cached_property
    def collection(self) -> Collection:
        return self.model.collect(self.images)

    def _recognised(self, corrections: Corrections) -> Labelling:
        names = self.names_of(self.model.classes_, corrections)
        return self.collection.label(self.by_row(corrections.answers), names)

    def names_of(self, classes: Array, corrections: Corrections) -> Array:
        """What the model's classes are called now."""
        taught = {name: corrections.answers.get(key) for name, key in self._key_of_class.items()}
        return mapped(classes, lambda name: taught.get(name) or corrections.renames.get(name, name))

    def renamed(self, corrections: Corrections, old: str, new: str) -> Corrections:
        current = {
            name: corrections.renames.get(name, name) for name in map(str, self.model.classes_)
        }
        renames = corrections.renames | {name: new for name in current if current[name] == old}
        renames = {name: label for name, label in renames.items() if name != label}
        return replace(corrections, renames=renames)


def _by_row(labels: Mapping[str, str], keys: Array) -> dict[int, str]:
    return {row: labels[key] for row, key in enumerate(keys.tolist()) if key in labels}


def mapped(labels: Array, function: Callable[[str], str]) -> Array:
    """`function` of each label's text, called once for each label that differs."""
    kinds, index = np.unique(np.asarray(labels).astype(str), return_inverse=True)
    return np.array([function(kind) for kind in kinds.tolist()], str)[index]
