"""The report of `congeal align`."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from congeal.alignment.congealer import Congealer
from congeal.images import ImageSet
from congeal.plot.alignment import before_and_after, mean_images, objective_curve
from congeal.plot.report import Section, write_report

_MOST_FLAGGED_SHOWN = 30
_MOST_FLAGGED_LISTED = 200
_MEANINGS = {
    "ambiguous": "Another pose fits as well, or the pattern repeats",
    "uncertain": "Too little holds it in place, or it is an unusual member of the set",
    "mismatch": "It fits the mean far worse than the rest",
    "blank": "It is of one flat tone",
    "unreadable": "The file cannot be read",
}


def summary(aligner: Congealer) -> str:
    """One sentence on how many images were aligned, and how many flagged for each reason."""
    counts = Counter(aligner.status_.tolist())
    flagged = ", ".join(f"{counts[status]:,} {status}" for status in _MEANINGS if counts[status])
    done = f"Aligned {counts['aligned']:,} of {len(aligner.status_):,} images"
    return f"{done}; flagged {flagged}." if flagged else f"{done}."


def write_alignment_report(path: Path, aligner: Congealer, images: ImageSet) -> None:
    """Replace the report: the means, the objective's curve, some images, and the flagged ones."""
    first, last = aligner.history_[[0, -1]]
    sections = [
        Section(
            "Mean",
            "Mismatched, blank and unreadable images are left out.",
            mean_images(aligner),
        ),
        _flagged(aligner, images),
        Section(
            "Objective",
            f"From {first:.3f} to {last:.3f}, under {aligner.motion} motion.",
            objective_curve(aligner),
        ),
    ]
    if aligner.converged_.any():
        text = "From the best fit to the worst that was not flagged. Each is above its result."
        sections.append(Section("Aligned images", text, before_and_after(aligner, images)))
    write_report(path, "Alignment", summary(aligner), sections)


def _flagged(aligner: Congealer, images: ImageSet) -> Section:
    rows = np.flatnonzero(~aligner.converged_)
    if not len(rows):
        return Section("Flagged images", "None.")
    text = "Do not trust these transforms. Rows count from 0."
    if len(rows) > _MOST_FLAGGED_LISTED:
        text += f" These are the first {_MOST_FLAGGED_LISTED}; transforms.csv has them all."
    rows = rows[:_MOST_FLAGGED_LISTED]
    status = aligner.status_[rows]
    columns = {"file": images.select(rows).names, "row": rows, "status": status}
    table = pd.DataFrame({**columns, "meaning": [_MEANINGS[word] for word in status]})
    shown = rows[status != "unreadable"][:_MOST_FLAGGED_SHOWN]
    figure = before_and_after(aligner, images, shown.tolist()) if len(shown) else None
    return Section("Flagged images", text, figure, table)
