"""The files that `congeal read` and `congeal find` write."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from congeal.files.examples import read_examples
from congeal.files.output import replacing, write_table, write_text
from congeal.images import ImageSet
from congeal.images.pictures import PICTURE_SUFFIXES
from congeal.pages import as_pages, table_text
from congeal.wording import counted

GLYPHS_FILE, CROPS_FILE, TEXT_FILE = "glyphs.csv", "glyphs.npz", "text.txt"
MATCHES_FILE, PAGES_FILE, OVERLAYS = "matches.csv", "pages.csv", "overlays"
IGNORED = "(ignore)"  # The label of a stain or an ornament, which the text leaves out.
_DECIMALS = {"confidence": 4, "score": 4, "angle": 1, "scale": 3}
_OVERLAY_NAME = re.compile(r"\d{4,}-.*\.overlay\.png")


@dataclass(frozen=True)
class PageOutcome:
    """What was found on a page, with its overlay as a PNG file; or why it was unreadable."""

    found: Any = None
    overlay: bytes = b""
    problem: str = ""


def input_pages(paths: Sequence[Path]) -> ImageSet:
    """The pages at `paths`, less what an earlier run wrote in a folder among them."""
    pages, given = as_pages(paths), set(paths)
    files = [Path(source.name) for source in pages.sources]
    is_ours = [file.name == CROPS_FILE or _OVERLAY_NAME.fullmatch(file.name) for file in files]
    keep = [files[k] in given or not is_ours[k] for k in pages.origin[:, 0]]
    return pages.select(keep) if any(keep) else pages


def read_symbols(path: Path) -> dict[str, ImageSet]:
    """Examples to search for, by label: one picture, named after its file, or labelled examples."""
    if path.is_file() and path.suffix.lower() in PICTURE_SUFFIXES:
        return {path.stem: as_pages(path)}
    images, labels = read_examples(path)
    return {label: images.select(labels == label) for label in dict.fromkeys(labels.tolist())}


class PageLog:
    """Writes each page's overlay as it comes, and keeps the rows of the tables.

    Attributes
    ----------
    failed, reasons : the name of each unreadable page, and why it was.
    """

    def __init__(self, folder: Path) -> None:
        (folder / OVERLAYS).mkdir(parents=True, exist_ok=True)
        self.failed: list[str] = []
        self.reasons: list[str] = []
        self._folder = folder
        self._pages: list[dict[str, Any]] = []
        self._tables: list[pd.DataFrame] = []

    def add(self, name: str, outcome: PageOutcome) -> None:
        """Record the next page."""
        row = {"page": name, "status": "unreadable", "found": 0, "overlay": ""}
        if outcome.problem:
            self.failed.append(name)
            self.reasons.append(outcome.problem)
        else:
            table = outcome.found.to_frame()
            stem = re.sub(r"[^\w-]+", "_", Path(name).stem)[:40]
            overlay = f"{OVERLAYS}/{len(self._pages) + 1:04}-{stem}.overlay.png"
            with replacing(self._folder / overlay) as temporary:
                temporary.write_bytes(outcome.overlay)
            table.insert(0, "page", name)
            self._tables.append(table)
            row |= {"status": "done", "found": len(table), "overlay": overlay}
        self._pages.append(row | {"problem": outcome.problem})

    @property
    def summary(self) -> str:
        """How many pages were done, and how many of them gave nothing."""
        done, empty = len(self._tables), sum(table.empty for table in self._tables)
        return counted(done, "page") + (f" (none on {empty:,})" if 0 < empty < done else "")

    def write(self, name: str) -> pd.DataFrame:
        """Write `pages.csv`, and all the pages' rows as `name`. Return those rows."""
        filled = [table for table in self._tables if len(table)] or self._tables[:1]
        table = pd.concat(filled, ignore_index=True).round(_DECIMALS)
        write_table(self._folder / name, table)
        write_table(self._folder / PAGES_FILE, pd.DataFrame(self._pages))
        current = {self._folder / row["overlay"] for row in self._pages}
        for path in set((self._folder / OVERLAYS).iterdir()) - current:
            if _OVERLAY_NAME.fullmatch(path.name):
                path.unlink()
        return table


def text_of(table: pd.DataFrame) -> str:
    """The text of a table like `glyphs.csv`."""
    return table_text(table[table["label"] != IGNORED])


def write_text_of(folder: Path, table: pd.DataFrame) -> None:
    """Replace `text.txt` with the text of a table."""
    write_text(folder / TEXT_FILE, text_of(table))
