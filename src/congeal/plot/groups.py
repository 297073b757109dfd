"""The report on discovered groups."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from congeal.arrays import Array, evenly_from
from congeal.files.output import write_text
from congeal.images import ImageSet
from congeal.plot.report import image_uri, render
from congeal.plot.thumbnails import SHEET_COLUMNS, sprite_sheet, thumbnail, thumbnails
from congeal.wording import counted

_CELL = 48
_TILES = 12_000  # Shared among the groups, so that the page opens at once for any collection.
_TILES_A_GROUP = (1, 15)


def write_group_report(
    path: Path, images: ImageSet, members: Sequence[Array], means: Array, names: Sequence[str]
) -> None:
    """Replace `path` with a page that shows each group's mean and a range of its members.

    `members` lists each group's images from the most typical to the least.
    """
    limit = int(np.clip(_TILES // len(members), *_TILES_A_GROUP))
    cells: list[Array] = []
    groups = []
    for rows, mean, name in zip(members, means, names, strict=False):
        shown = evenly_from(rows, limit)
        groups.append({"name": name, "size": len(rows), "first": len(cells), "shown": len(shown)})
        cells += [thumbnail(np.pad(mean, 1), _CELL), *thumbnails(images.select(shown), _CELL)]
    page = render(
        "groups.html",
        title="Groups",
        summary=f"{counted(sum(map(len, members)), 'image')} in {counted(len(members), 'group')}.",
        groups=groups,
        sprites=image_uri(sprite_sheet(cells, _CELL)),
        cell=_CELL,
        columns=SHEET_COLUMNS,
    )
    write_text(path, page)
