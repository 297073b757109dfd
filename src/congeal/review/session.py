"""One sitting of corrections: each is saved, applied to the other images, and can be undone."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files.corrections import Corrections, as_png_files, corrected_images_folder
from congeal.files.output import replacing
from congeal.files.pages import IGNORED
from congeal.files.run import run_file
from congeal.images.collection import WORKING_FILES
from congeal.review.results import Results

LONGEST_LABEL = 60
_MOST_UNDONE = 200


class Session:
    """The results in a folder, under the corrections saved there.

    Attributes
    ----------
    result : every image's current label.
    answered : (n,) bool. Whether the user gave or confirmed it.
    """

    def __init__(self, results: Results) -> None:
        self.results = results
        self._history: list[Corrections] = []
        self._run_time = run_file(results.folder).stat().st_mtime_ns
        self._use(Corrections.load(results.folder))
        self._undrawn = results.folder / WORKING_FILES / "undrawn"  # A mark that outlasts a crash.
        if self._undrawn.exists():  # The last sitting may have ended between saving and writing.
            self._write()

    @property
    def can_undo(self) -> bool:
        """Whether anything has been changed in this sitting."""
        return bool(self._history)

    def answer(self, rows: Sequence[int], labels: Sequence[str]) -> None:
        """Give each of these images its label. Giving the one that it has confirms it."""
        answers = dict(zip(self._keys(rows), map(self._checked, labels), strict=True))
        inked = np.intersect1d(rows, self.results.collection.inked).astype(np.int64)
        pictures = as_png_files(self.results.images.select(inked))
        for key, data in zip(self.results.keys[inked], pictures, strict=True):
            with replacing(
                corrected_images_folder(self.results.folder) / f"{key}.png"
            ) as temporary:
                temporary.write_bytes(data)
        rest = self._without(rows)
        self._change(replace(rest, answers=rest.answers | answers))

    def join(self, rows: Sequence[int], label: str) -> None:
        """Read neighbouring pieces on a page as one glyph. No piece becomes an example."""
        rest, table = self._without(rows), self.results.table
        is_run = len(rows) > 1 and (np.diff(rows) == 1).all()
        if not is_run or "page" not in table or table["line"].iloc[list(rows)].nunique() > 1:
            raise InputError("Only neighbours on a line can be joined.")
        labels = [self._checked(label), *[IGNORED] * (len(rows) - 1)]
        pieces = dict(zip(self.results.placed_keys[list(rows)], labels, strict=True))
        self._change(replace(rest, pieces=rest.pieces | pieces))

    def forget(self, rows: Sequence[int]) -> None:
        """Take back what was said of these images, in whichever sitting."""
        self._change(self._without(rows))

    def rename(self, old: str, new: str) -> None:
        """Name a class or a group. If another has that name already, the two become one."""
        new = self._checked(new)
        answers, pieces = (
            {key: new if label == old else label for key, label in labels.items()}
            for labels in (self.corrections.answers, self.corrections.pieces)
        )
        renamed = self.results.renamed(self.corrections, old, new)
        self._change(replace(renamed, answers=answers, pieces=pieces))

    def undo(self) -> None:
        """Take back the last change."""
        if self._history:
            self._save(self._history[-1])
            self._history.pop()
            self._write()

    def close(self) -> None:
        """Bring the report or the overlays up to date."""
        if self._undrawn.exists() and self._is_current():
            self._write()  # The last try may have failed, as when a spreadsheet holds the table.
            self.results.draw(self.result, self.corrections)
            self._undrawn.unlink()

    def questions(self, count: int, passed: Sequence[int] = ()) -> Array:
        """The images whose answers would help most, best first, except those `passed` over.

        An answer settles its image and the like images round it. So each is worth the doubt in
        its neighbourhood, and once one is chosen its neighbours are left out.
        """
        if self.results.collection.graph is None:
            return np.empty(0, np.int64)
        inked, weights = self.results.collection.inked, self.results.collection.graph.weights
        labels = self.result.label[inked]
        is_open = (self.result.status[inked] != "accepted") & ~self.results.are_unnamed(labels)
        is_open &= ~np.isin(inked, passed)
        doubt = (1 - self.result.confidence[inked]) * is_open
        open_nodes = np.flatnonzero(is_open)
        worth = doubt * (1 + doubt @ weights + weights @ doubt)
        open_nodes = open_nodes[np.argsort(-worth[open_nodes], kind="stable")]
        chosen: list[int] = []
        while len(open_nodes) and len(chosen) < count:
            chosen.append(node := open_nodes[0])
            # Near copies are not joined to each other, but to the same neighbours.
            near = np.zeros(len(inked), np.float32)
            near[np.append(weights[[node]].indices, node)] = 1
            edges = weights[open_nodes]
            is_near = (near[open_nodes] > 0) | (2 * (edges @ near) > edges.sum(axis=1))
            open_nodes = open_nodes[~(is_near & (labels[open_nodes] == labels[node]))]
        return inked[chosen]

    def _keys(self, rows: Sequence[int]) -> list[str]:
        if not all(0 <= row < len(self.result) for row in rows):
            raise InputError("There is no such image.")
        keys = self.results.keys[list(rows)].tolist()
        if "" in keys:
            raise InputError("An unreadable image cannot be labelled.")
        return keys

    def _without(self, rows: Sequence[int]) -> Corrections:
        keys = {*self._keys(rows), *self.results.placed_keys[list(rows)]}
        answers, pieces = (
            {key: label for key, label in labels.items() if key not in keys}
            for labels in (self.corrections.answers, self.corrections.pieces)
        )
        return replace(self.corrections, answers=answers, pieces=pieces)

    def _checked(self, label: str) -> str:
        label = label.strip()
        if self.results.are_unnamed(np.array([label]))[0]:
            raise InputError(f"Give {label} a name first.")
        if not label or len(label) > LONGEST_LABEL:
            raise InputError(f"A label has from 1 to {LONGEST_LABEL} characters.")
        if {"Cc", "Cs"} & set(map(unicodedata.category, label)):
            raise InputError("A label cannot hold tabs, line ends or other control characters.")
        return label

    def _change(self, corrections: Corrections) -> None:
        if corrections != (before := self.corrections):
            self._save(corrections)
            self._history = [*self._history[1 - _MOST_UNDONE :], before]
            self._write()

    def _save(self, corrections: Corrections) -> None:
        if not self._is_current():
            raise InputError(
                "Another run or review has changed this folder. Start congeal review again."
            )
        self._undrawn.touch()
        corrections.save(self.results.folder)
        self._use(corrections)

    def _write(self) -> None:
        self.results.write(self.result, self.corrections)

    def _is_current(self) -> bool:
        folder = self.results.folder
        is_same_run = run_file(folder).stat().st_mtime_ns == self._run_time
        return is_same_run and Corrections.load(folder) == self.corrections

    def _use(self, corrections: Corrections) -> None:
        self.corrections, self.result = corrections, self.results.label(corrections)
        self.answered = np.zeros(len(self.result), bool)
        told = self.results.by_row(corrections.answers) | self.results.pieces_by_row(corrections)
        self.answered[list(told)] = True
