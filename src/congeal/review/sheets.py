"""What the page shows of a session, as data for JSON."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np

from congeal.arrays import Array
from congeal.files.pages import IGNORED, text_of
from congeal.pages.glyphs import BOX_COLUMNS
from congeal.plot.report import image_uri
from congeal.plot.thumbnails import thumbnails
from congeal.recognition.grouping import distances_to_means
from congeal.review.originals import marked_view, original_page, window_round
from congeal.review.session import Session

TILES_A_PAGE = 192
_QUESTIONS_A_ROUND = 36
_TILE, _LARGE = 84, 168
_MOST_PICTURES_KEPT = 20_000


class Sheets:
    """Pictures and lists for one session."""

    def __init__(self, session: Session) -> None:
        self._session, self._results = session, session.results
        self._kept: dict[int, str] = {}

    def overview(self) -> dict[str, Any]:
        """The counts, and every class with its most typical image: unnamed groups first."""
        result = self._session.result
        known = np.flatnonzero(np.isin(result.status, ("accepted", "doubtful")))
        known = known[np.argsort(self._oddness()[known], kind="stable")]
        labels, first, index, counts = np.unique(result.label[known], True, True, True)
        is_unnamed = self._results.are_unnamed(labels)
        doubtful = np.bincount(index, result.status[known] == "doubtful", len(labels)) * ~is_unnamed
        pictures = self._pictures(known[first])
        order = sorted(range(len(labels)), key=lambda k: (~is_unnamed[k], labels[k].casefold()))
        return {
            "folder": self._results.folder.name,
            "files": self._results.files,
            "ignored": IGNORED,
            "pages": len(self._pages),
            "total": len(result),
            "answered": int(self._session.answered.sum()),
            "unnamed": int(counts[is_unnamed].sum()),
            "doubtful": int(doubtful.sum()),
            "unknown": int((result.status == "unknown").sum()),
            "empty": int(np.isin(result.status, ("blank", "unreadable")).sum()),
            "canUndo": self._session.can_undo,
            "classes": [
                {
                    "label": str(labels[k]),
                    "count": int(counts[k]),
                    "doubtful": int(doubtful[k]),
                    "unnamed": bool(is_unnamed[k]),
                    "row": int(known[first[k]]),
                    "picture": pictures[k],
                }
                for k in order
            ],
        }

    def sheet(
        self,
        kind: str,
        label: str = "",
        page: int = 0,
        rows: Sequence[int] | None = None,
        passed: Sequence[int] = (),
    ) -> dict[str, Any]:
        """One page of the "questions", "unknown" or "empty" images, a "class" or the "text".

        The questions are `rows` if those are given, or else a new round without `passed`.
        """
        result = self._session.result
        if kind == "text":
            return self._text(page)
        if kind == "questions" and rows is None:
            chosen = self._session.questions(_QUESTIONS_A_ROUND, passed)
        elif kind == "questions":
            chosen = np.array(rows, np.int64)
        elif kind == "class":
            chosen = self._least_certain_first(label)
        else:
            statuses = ["unknown"] if kind == "unknown" else ["blank", "unreadable"]
            chosen = np.flatnonzero(np.isin(result.status, statuses))
            chosen = chosen[np.argsort(result.label[chosen], kind="stable")]
        pages = max(1, -(-len(chosen) // TILES_A_PAGE))
        page = min(max(page, 0), pages - 1)
        shown = chosen[page * TILES_A_PAGE :][:TILES_A_PAGE]
        rivals = Counter(result.runner_up[chosen].tolist())
        return {
            "total": len(chosen),
            "page": page,
            "pages": pages,
            "runnerUp": max(rivals, key=rivals.__getitem__, default=""),
            "tiles": list(map(self._tile, shown.tolist(), self._pictures(shown))),
        }

    def close_up(self, row: int) -> dict[str, Any]:
        """An image and where it is from; for a glyph, on its page and with the text round it."""
        entry = self._results.table.iloc[row]
        picture = thumbnails(self._results.images.select([row]), _LARGE)[0]
        if "page" not in entry:
            return {"picture": image_uri(picture), "source": entry["file"]}
        page, box = original_page(entry["page"]), entry[BOX_COLUMNS].to_numpy(int)
        window = window_round(box, self._usual_height)
        if page is not None and (box[:2] < page.shape[::-1]).all():
            picture = marked_view(page, window, box)
        source = f"{PurePath(entry['page']).name}, line {entry['line'] + 1}"
        reading = self._reading(row, window)
        return {"picture": image_uri(picture), "source": source, "reading": reading}

    @cached_property
    def _pages(self) -> list[Array]:
        """The rows of each page, if the images are from pages."""
        table = self._results.table
        return list(table.groupby("page", sort=False).indices.values()) if "page" in table else []

    def _text(self, page: int) -> dict[str, Any]:
        """A page's glyphs, each with the gap before it. Those that have no label get a picture."""
        result, rows = self._session.result, self._pages[page]
        table = self._results.table.iloc[rows]
        gaps = np.select([table["line"].diff() > 0, table["word"].diff() > 0], ["\n", " "], "")
        is_unread = self._results.are_unnamed(result.label[rows])
        is_unread |= np.isin(result.label[rows], (IGNORED, "")) | (result.status[rows] == "unknown")
        pictures = np.full(len(rows), "", object)
        pictures[is_unread] = self._pictures(rows[is_unread])
        tiles = [
            self._tile(row, picture) | {"gap": gap}
            for row, picture, gap in zip(rows.tolist(), pictures, gaps.tolist(), strict=True)
        ]
        return {"total": len(rows), "page": page, "pages": len(self._pages), "tiles": tiles}

    @cached_property
    def _usual_height(self) -> float:
        return float(self._results.table["height"].quantile(0.75))

    def _oddness(self) -> Array:
        """How far each image lies from the mean of those with its label."""
        collection, labels = self._results.collection, self._session.result.label
        oddness = np.full(len(labels), np.inf)
        if len(collection.inked):
            classes = np.unique(labels[collection.inked], return_inverse=True)[1]
            oddness[collection.inked] = distances_to_means(collection.points, classes)[1]
        return oddness

    def _least_certain_first(self, label: str) -> Array:
        result = self._session.result
        rows = np.flatnonzero((result.label == label) & (result.status != "unknown"))
        # Near certainty, confidence says less than shape about where a stray may be.
        keys = (-self._oddness(), result.confidence.round(1), self._session.answered)
        return rows[np.lexsort([key[rows] for key in keys])]

    def _reading(self, row: int, window: Array) -> list[str]:
        """The text in the window before a glyph, its own, and that after it."""
        table, result = self._results.table, self._session.result
        entry = table.iloc[row]
        is_shown = (table["page"] == entry["page"]) & (table["line"] == entry["line"])
        is_shown &= (table["x"] + table["width"] / 2).between(window[0], window[0] + window[2])
        line = table[is_shown]
        is_open = self._results.are_unnamed(result.label[line.index])
        is_open |= result.status[line.index] == "unknown"
        labels = np.where(is_open, "·", result.label[line.index])
        own = str(labels[line.index == row][0])
        # No label can hold a tab, so one marks the glyph's place.
        line = line.assign(label=np.where(line.index == row, "\t", labels), status="accepted")
        before, _, after = text_of(line).rstrip("\n").partition("\t")
        return [before, own, after]

    def _tile(self, row: int, picture: str) -> dict[str, Any]:
        result = self._session.result
        return {
            "row": row,
            "picture": picture,
            "label": str(result.label[row]),
            "status": "answered" if self._session.answered[row] else str(result.status[row]),
            "runnerUp": str(result.runner_up[row]),
            "problem": str(result.problem[row]),
        }

    def _pictures(self, rows: Array) -> list[str]:
        """New ones are read together, since an archive is slow to open for each image."""
        if len(self._kept) > _MOST_PICTURES_KEPT:
            self._kept.clear()
        new = sorted(set(rows.tolist()) - self._kept.keys())
        pictures = map(image_uri, thumbnails(self._results.images.select(new), _TILE))
        self._kept.update(zip(new, pictures, strict=True))
        return [self._kept[row] for row in rows.tolist()]
