"""The report on a labelled collection: a contact sheet for each class."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from congeal.arrays import Array
from congeal.files.output import write_text
from congeal.images import ImageSet
from congeal.plot.report import image_uri, render
from congeal.plot.thumbnails import SHEET_COLUMNS, sprite_sheet, thumbnail, thumbnails
from congeal.recognition import Labelling
from congeal.recognition.examples import Examples
from congeal.recognition.results import STATUSES
from congeal.wording import counted

_CELL = 44
_TILES = 3000  # Shared among the classes, so that the page opens at once for any collection.
_TILES_A_SHEET = (5, 60)
_UNKNOWNS_SHOWN = 300
_FAILURES_SHOWN = 200


@dataclass(frozen=True)
class _Sheet:
    heading: str
    counts: str
    rows: Array
    hidden: int
    is_unknown: bool = False


def summary(result: Labelling) -> str:
    """How many images there are, and how many have each status."""
    return f"{counted(len(result), 'image')}: {_counted(result.status)}."


def write_label_report(path: Path, images: ImageSet, result: Labelling, examples: Examples) -> None:
    """Replace `path` with a self-contained page that shows each class's least certain images."""
    sheets = _sheets(result, np.unique(examples.labels))
    shown = np.sort(np.concatenate([sheet.rows for sheet in sheets]))
    matched = np.unique(result.example[shown])
    cells = thumbnails(images.select(shown), _CELL)
    cells += [thumbnail(frame, _CELL) for frame in examples.frames[matched]]
    tiles = {
        row: {
            "name": name,
            "cell": cell,
            "example_cell": len(shown) + np.searchsorted(matched, result.example[row]),
            "example": examples.names[result.example[row]],
        }
        for cell, (row, name) in enumerate(zip(shown, images.select(shown).names, strict=True))
    }
    failed = np.flatnonzero(result.example < 0)
    listed = failed[:_FAILURES_SHOWN]
    page = render(
        "labels.html",
        title="Labels",
        summary=summary(result),
        result=result,
        sheets=sheets,
        tiles=tiles,
        failures=list(zip(listed, images.select(listed).names, strict=True)),
        failure_count=len(failed),
        sprites=image_uri(sprite_sheet(cells, _CELL)),
        cell=_CELL,
        columns=SHEET_COLUMNS,
    )
    write_text(path, page)


def _sheets(result: Labelling, classes: Array) -> list[_Sheet]:
    order = np.argsort(result.confidence, kind="stable")
    unknown = order[result.status[order] == "unknown"]
    known = order[np.isin(result.status[order], ("accepted", "doubtful"))]
    class_index = np.searchsorted(classes, result.label[known])
    limit = np.clip(_TILES // len(classes), *_TILES_A_SHEET)
    sheets = []
    for index, label in enumerate(classes):
        rows = known[class_index == index]
        hidden = max(len(rows) - limit, 0)
        sheets.append(_Sheet(str(label), _counted(result.status[rows]), rows[:limit], hidden))
    if len(unknown):
        # An even sample, so that every kind of unknown symbol has a chance to be seen.
        rows = unknown[:: -(-len(unknown) // _UNKNOWNS_SHOWN)]
        rows = rows[np.argsort(result.label[rows], kind="stable")]
        counts = f"{len(unknown):,} that match no example well"
        sheets.append(_Sheet("Unknown", counts, rows, len(unknown) - len(rows), is_unknown=True))
    return sheets


def _counted(statuses: Array) -> str:
    counts = Counter(statuses.tolist())
    return ", ".join(f"{counts[name]:,} {name}" for name in STATUSES if counts[name]) or "none"
