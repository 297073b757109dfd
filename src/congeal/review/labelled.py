"""The results of `congeal label`."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from congeal.arrays import Array
from congeal.files.corrections import Corrections
from congeal.files.labels import LABELS_FILE, write_labels
from congeal.images import ImageSet
from congeal.operators.normalising import normalise
from congeal.plot.labels import write_label_report
from congeal.recognition import Labelling, Recognizer
from congeal.recognition.examples import Examples, Sizes, to_bytes
from congeal.review.results import Recognised


class LabelledImages(Recognised):
    """Loose images, labelled as one collection."""

    files = LABELS_FILE

    @classmethod
    def of(
        cls, folder: Path, images: ImageSet, model: Recognizer, corrections: Corrections
    ) -> Self:
        """The results for these images, which are scored when first labelled."""
        return cls(folder, images, pd.DataFrame({"file": images.names}), model, corrections)

    def write(self, result: Labelling, corrections: Corrections) -> None:
        answered = self.images.select(self._answered(corrections)).names
        write_labels(
            self.folder, self.images, result, np.append(self.model.examples_.names, answered)
        )

    def draw(self, result: Labelling, corrections: Corrections) -> None:
        given, rows = self.model.examples_, self._answered(corrections)
        examples = replace(given, labels=self.names_of(given.labels, corrections))
        if len(rows):
            images = self.images.select(rows)
            glyphs = normalise(images, n_jobs=self.n_jobs)
            frames, sizes = to_bytes(glyphs.images), Sizes.of(glyphs, images)
            added = Examples(
                frames, glyphs.moments, sizes, result.label[rows], np.array(images.names)
            )
            examples = Examples.join([examples, added])
        write_label_report(self.folder / "report.html", self.images, result, examples)

    def _answered(self, corrections: Corrections) -> Array:
        return np.array(list(self.by_row(corrections.answers)), np.int64)
