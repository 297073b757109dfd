"""What the page shows of a session, as data for JSON."""

from functools import cache, lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np

from congeal.arrays import Array
from congeal.pages.glyphs import BOX_COLUMNS
from congeal.plot.report import image_uri
from congeal.plot.thumbnails import SHEET_COLUMNS, sprite_sheet, thumbnails
from congeal.review.originals import original_page, surroundings
from congeal.review.session import Session

TILES_A_PAGE = 192
_QUESTIONS = 48
_TILE, _ICON, _LARGE = 72, 48, 144


class Sheets:
    """Pictures and lists for one session."""

    def __init__(self, session: Session) -> None:
        self._session, self._results = session, session.results
        self._picture = lru_cache(maxsize=20_000)(self._thumbnail)
        self._usual_height = cache(lambda: float(self._results.table["height"].quantile(0.75)))

    def overview(self) -> dict[str, Any]:
        """The counts, and every class with its clearest image: unnamed groups first."""
        result, is_unnamed = self._session.result, self._results.is_unnamed
        known = np.flatnonzero(np.isin(result.status, ("accepted", "doubtful")))
        table = self._results.table
        # A corrected image is certain, but is seldom a good likeness of its class.
        clarity = result.confidence - 0.3 * self._session.answered
        clarity = clarity - table["distance"].to_numpy() if "distance" in table else clarity
        known = known[np.argsort(-clarity[known], kind="stable")]
        labels, first, index, counts = np.unique(result.label[known], True, True, True)
        doubtful = np.bincount(index, result.status[known] == "doubtful", len(labels))
        order = sorted(range(len(labels)), key=lambda k: (not is_unnamed(labels[k]), labels[k].lower()))
        return {
            "folder": self._results.folder.name,
            "files": self._results.files,
            "total": len(result),
            "answered": int(self._session.answered.sum()),
            "doubtful": int(doubtful.sum()),
            "unknown": int((result.status == "unknown").sum()),
            "empty": int(np.isin(result.status, ("blank", "unreadable")).sum()),
            "canUndo": self._session.can_undo,
            "classes": [
                {
                    "label": str(labels[k]),
                    "count": int(counts[k]),
                    "doubtful": int(doubtful[k]),
                    "unnamed": is_unnamed(labels[k]),
                    "row": int(known[first[k]]),
                }
                for k in order
            ],
            "sprites": self._sprites(known[first[order]], _ICON),
        }

    def sheet(self, kind: str, label: str, page: int) -> dict[str, Any]:
        """One page of the "questions", "unknown" or "empty" images, or of a "class"."""
        result = self._session.result
        if kind == "questions":
            rows = self._session.questions(_QUESTIONS)
        elif kind == "class":
            rows = np.flatnonzero((result.label == label) & (result.status != "unknown"))
            rows = rows[np.lexsort((result.confidence[rows], self._session.answered[rows]))]
        else:
            statuses = ["unknown"] if kind == "unknown" else ["blank", "unreadable"]
            rows = np.flatnonzero(np.isin(result.status, statuses))
            rows = rows[np.argsort(result.label[rows], kind="stable")]
        pages = max(1, -(-len(rows) // TILES_A_PAGE))
        page = min(max(page, 0), pages - 1)
        shown = rows[page * TILES_A_PAGE :][:TILES_A_PAGE]
        return {
            "total": len(rows),
            "page": page,
            "pages": pages,
            "tiles": [self._tile(row) for row in shown.tolist()],
            "sprites": self._sprites(shown, _TILE),
        }

    def close_up(self, row: int) -> dict[str, str]:
        """An image, on its page if it has one, and where it is from."""
        entry = self._results.table.iloc[row]
        if "page" not in entry:
            return {"picture": image_uri(self._thumbnail(row, _LARGE)), "source": entry["file"]}
        page, box = original_page(entry["page"]), entry[BOX_COLUMNS].to_numpy(int)
        if page is None or (box[:2] >= page.shape[::-1]).any():
            picture = self._thumbnail(row, _LARGE)
        else:
            picture = surroundings(page, box, self._usual_height())
        source = f"{PurePath(entry['page']).name}, line {entry['line'] + 1}"
        return {"picture": image_uri(picture), "source": source}

    def _tile(self, row: int) -> dict[str, Any]:
        result = self._session.result
        return {
            "row": row,
            "label": str(result.label[row]),
            "confidence": float(result.confidence[row]),
            "status": "answered" if self._session.answered[row] else str(result.status[row]),
            "runnerUp": str(result.runner_up[row]),
            "problem": str(result.problem[row]),
        }

    def _sprites(self, rows: Array, size: int) -> dict[str, Any]:
        sheet = sprite_sheet([self._picture(row, size) for row in rows.tolist()], size)
        return {"uri": image_uri(sheet), "columns": SHEET_COLUMNS}

    def _thumbnail(self, row: int, size: int) -> Array:
        return thumbnails(self._results.images.select([row]), size)[0]
