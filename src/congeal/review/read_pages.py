"""The results of `congeal read`."""

import numpy as np
import pandas as pd

from congeal.files import pages as page_files
from congeal.files.corrections import Corrections
from congeal.files.output import replacing, write_table
from congeal.files.tables import read_text_table
from congeal.pages import Glyphs, Reading
from congeal.pages.glyphs import BOX_COLUMNS
from congeal.parallel import report_progress
from congeal.plot.pages import page_overlay
from congeal.recognition import Labelling
from congeal.review.originals import original_page
from congeal.review.results import Recognised

_JUDGEMENT = ("label", "confidence", "status", "runner_up")


class ReadPages(Recognised):
    """Glyphs from pages. The table holds the labels that they were given, a page at a time."""

    files = f"{page_files.GLYPHS_FILE} and {page_files.TEXT_FILE}"

    def _recognised(self, corrections: Corrections) -> Labelling:
        label, runner_up = (
            self.names_of(self.table[name].to_numpy(), corrections)
            for name in ("label", "runner_up")
        )
        confidence, status = self.table["confidence"].to_numpy(), self.table["status"].to_numpy(str)
        none = np.zeros(len(label), int), np.full(len(label), "", object)
        first = Labelling(label, confidence, status, runner_up, *none)
        if not corrections.answers:
            return first
        return self.where_taught(
            first, super()._recognised(corrections), self.given_examples, corrections
        )

    def current_table(self, result: Labelling) -> pd.DataFrame:
        """The rows of `glyphs.csv`."""
        columns = {name: getattr(result, name) for name in _JUDGEMENT}
        return self.table.assign(**columns).round({"confidence": 4})

    def write(self, result: Labelling, corrections: Corrections) -> None:
        table = self.current_table(result)
        write_table(self.folder / page_files.GLYPHS_FILE, table)
        page_files.write_text_of(self.folder, table)

    def draw(self, result: Labelling, corrections: Corrections) -> None:
        log = read_text_table(self.folder / page_files.PAGES_FILE)
        overlays = dict(zip(log["page"], log["overlay"], strict=True))
        pages = self.current_table(result).groupby("page", sort=False)
        for done, (name, rows) in enumerate(pages):
            report_progress("Overlays", done, len(pages))
            page = original_page(str(name))
            if page is None or name not in overlays:
                continue
            crops = self.images.select(rows.index.to_numpy())
            assert crops.placement is not None
            boxes, lines = rows[BOX_COLUMNS].to_numpy(), rows["line"].to_numpy()
            glyphs = Glyphs(boxes, list(crops), lines, crops.placement)
            reading = Reading(glyphs, *(rows[key].to_numpy() for key in ("word", *_JUDGEMENT)))
            with replacing(self.folder / overlays[name]) as temporary:
                page_overlay(page, reading).save(temporary, compress_level=1)
