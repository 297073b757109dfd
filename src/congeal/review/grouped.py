"""The results of `congeal discover`."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files.corrections import Corrections, content_keys
from congeal.files.examples import is_placeholder
from congeal.files.groups import GROUPS_FILE, GroupFolders, placeholder
from congeal.files.output import write_table
from congeal.files.pages import TEXT_FILE, write_text_of
from congeal.images import ImageSet
from congeal.plot.groups import write_group_report
from congeal.recognition import Collection, Labelling, Recognizer
from congeal.recognition.discovery import members_of, odd_ones, typical
from congeal.review.results import Results

_IN_A_FOLDER = 24
_EXAMPLES_A_GROUP = 8
_ODD_CONFIDENCE = 0.75


class GroupedImages(Results):
    """Groups, and the names that they have been given here or by renaming their folders.

    The table has each image's `group` and `distance`, as in `Groups`, and its `problem`.
    """

    files = f"{GROUPS_FILE} and the folders"

    def __init__(
        self,
        folder: Path,
        images: ImageSet,
        table: pd.DataFrame,
        means: Array,
        parameters: dict[str, Any],
        n_jobs: int | None,
    ) -> None:
        super().__init__(folder, images, table, n_jobs)
        self.folders = GroupFolders(folder, lambda keys: keys.issubset(self.keys))
        self._means, self._parameters = means, parameters
        self._members = members_of(table["group"].to_numpy(), table["distance"].to_numpy())
        self._is_odd = odd_ones(self._members, table["distance"].to_numpy())
        self._usual = [rows[~self._is_odd[rows]] for rows in self._members]
        self._examples = [typical(rows, _EXAMPLES_A_GROUP) for rows in self._usual]
        self._example_count = sum(map(len, self._examples))
        if "page" in table:
            self.files = f"{GROUPS_FILE}, {TEXT_FILE} and the folders"

    @cached_property
    def collection(self) -> Collection:
        rows = np.concatenate(self._examples)
        model = Recognizer(n_jobs=self.n_jobs, **self._parameters)
        model.fit(self.images.select(rows), self.table["group"].to_numpy()[rows])
        return model.collect(self.images)

    def are_unnamed(self, labels: Array) -> Array:
        return np.isin(labels, list(filter(is_placeholder, set(labels.tolist()))))

    def as_grouped(self, corrections: Corrections) -> tuple[Labelling, Array]:
        """Each image labelled by its group alone, and each group's name.

        An image keeps the name of the group that it was in when that was named. Others take the
        commonest name in their group, so names carry over to a run with more pages.
        """
        given = self.by_row(corrections.names | self.folders.kept_labels)
        label, names = np.full(len(self.table), "", object), []
        for number, rows in enumerate(self._members):
            votes = Counter(given[row] for row in rows.tolist() if row in given)
            name = max(votes, key=votes.__getitem__, default="")
            names.append(name or placeholder(number, self.folders.kept))
            label[rows] = names[-1]
        label[list(given)] = list(given.values())
        problem = self.table["problem"].to_numpy(object)
        status = np.select([problem != "", label == ""], ["unreadable", "blank"], "accepted")
        sure, nothing = (label != "").astype(float), np.full(len(label), "")
        result = Labelling(label.astype(str), sure, status, nothing, sure.astype(int) - 1, problem)
        return result, np.array(names, str)

    def _recognised(self, corrections: Corrections) -> Labelling:
        grouped, names = self.as_grouped(corrections)
        matched = self.collection.label(self.by_row(corrections.answers), names)
        # Where the nearest examples are another group's, the image stays put but is in doubt.
        agrees = matched.label == grouped.label
        confidence = np.where(agrees, matched.confidence, np.minimum(1 - matched.confidence, 0.5))
        confidence = np.minimum(confidence, np.where(self._is_odd, _ODD_CONFIDENCE, 1))
        runner_up = np.where(agrees, matched.runner_up, matched.label)
        grouped = replace(grouped, confidence=confidence, runner_up=runner_up)
        result = self.where_taught(grouped, matched, self._example_count, corrections)
        is_open = ~agrees | (matched.status != "accepted") | self._is_odd
        is_open &= (result.example < self._example_count) & (result.label != "")
        return replace(result, status=np.where(is_open, "doubtful", result.status))

    def renamed(self, corrections: Corrections, old: str, new: str) -> Corrections:
        if old in self.folders.kept:
            raise InputError(f"The folder {old} is yours now, so rename it there.")
        keys = self.keys[self.as_grouped(corrections)[0].label == old]
        return replace(corrections, names=corrections.names | dict.fromkeys(keys, new))

    def write(self, result: Labelling, corrections: Corrections) -> None:
        answered = self.by_row(corrections.answers)
        wanted: dict[str, list[int]] = {}
        for rows in self._usual:
            for row in typical(rows, _IN_A_FOLDER).tolist():
                # An image that only followed a correction is not sure enough to be an example.
                if 0 <= result.example[row] < self._example_count:
                    wanted.setdefault(str(result.label[row]), []).append(row)
        for row, label in answered.items():
            if np.isfinite(self.table["distance"].iat[row]):
                wanted.setdefault(label, []).append(row)
        self.folders.update(
            {label: self._keyed(rows) for label, rows in wanted.items()}, self.images
        )

        table = self.table.drop(columns="problem").round({"distance": 4})
        table["representative"] = table.index.isin([rows[0] for rows in self._members])
        table.insert(table.columns.get_loc("group") + 1, "label", result.label)
        write_table(self.folder / GROUPS_FILE, table)
        if "page" in table:
            is_unnamed = self.are_unnamed(result.label)
            status = np.where(is_unnamed, "unknown", result.status)
            write_text_of(self.folder, table.assign(status=status))

    def _keyed(self, rows: list[int]) -> dict[str, int]:
        """A first run needs the keys of only these few images."""
        known = vars(self).get("keys")
        keys = content_keys(self.images.select(rows)) if known is None else known[rows]
        return dict(zip(keys, rows, strict=True))

    def draw(self, result: Labelling, corrections: Corrections) -> None:
        names = self.as_grouped(corrections)[1]
        path = self.folder / "report.html"
        write_group_report(path, self.images, self._members, self._means, names.tolist())
