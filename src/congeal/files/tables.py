"""Find the table in a delimited text file, as people and spreadsheets save one."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from congeal.errors import InputError
from congeal.files.output import original_text

MAX_TABLE_BYTES = 4 << 30
# Commas come late because they also turn up inside cells, as decimal marks and in lists.
_DELIMITERS = "\t;,|"
_SAMPLE_LINES = 100
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?\s*\Z', re.IGNORECASE)

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Grid:
    """The rows of a table, header included, without the titles, notes and blanks around them.

    Attributes
    ----------
    rows : each row's line number, from 1, and its cells. All rows are equally long.
    delimiter : what separates the cells.
    """

    rows: list[Row]
    delimiter: str


def read_text_table(path: Path) -> pd.DataFrame:
    """A table whose first row names its columns, with every cell as text.

    `007` and `NA` stay as they are; only the spaces round a cell, and the apostrophe that guards a
    formula, are taken off. The index holds each row's line number in the file.
    """
    header, *body = read_grid(path).rows
    return text_frame(header[1], body)


def text_frame(names: Sequence[str], rows: Sequence[Row]) -> pd.DataFrame:
    """Rows under their names, less any repeat of the header. A repeated name gets a number."""
    rows = [row for row in rows if row[1] != names]
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    lines = pd.Index([line for line, _ in rows], dtype=int, name="line")
    return pd.DataFrame([cells for _, cells in rows], lines, unique, dtype=object)


def read_grid(path: Path, max_lines: int | None = None) -> Grid:
    """The table in a UTF-8 file with commas, semicolons, tabs, bars or spaces between cells."""
    lines = _read_lines(path, max_lines)
    if lines and (declared := _DECLARED_DELIMITER.match(lines[0])):
        delimiter, lines[0] = declared[1], "\n"
    else:
        delimiter = _delimiter(lines)
    try:
        rows = _rows(lines, delimiter, strict=max_lines is None)
    except csv.Error as error:
        raise InputError(f"{path}, {error}") from None
    if not rows:
        raise InputError(f"{path} is empty.")
    return Grid(_rectangle(path, _without_margins(rows)), delimiter)


def _read_lines(path: Path, max_lines: int | None) -> list[str]:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES >> 30} GB for a table.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(islice(file, max_lines))
        # UTF-16 with no byte-order mark decodes as UTF-8, with a NUL beside each letter.
        if not any(line.count("\0") > len(line) // 3 for line in lines[:2]):
            return [line.replace("\0", "") for line in lines]
    except UnicodeDecodeError:
        pass
    raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".')


def _rows(lines: Iterable[str], delimiter: str, strict: bool = False) -> list[Row]:
    """The rows that hold anything. With `strict`, a quotation mark must close."""
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    # An open quotation mark would swallow the rest of the file, this last empty line included.
    reader = csv.reader([*lines, "\n", "\n"], delimiter=delimiter, skipinitialspace=True)
    rows, line, cells = [], 1, [""]
    try:
        for cells in reader:
            if any(stripped := list(map(str.strip, cells))):
                if "'" in "".join(stripped):
                    stripped = list(map(original_text, stripped))
                rows.append((line, stripped))
            line = reader.line_num + 1
    except csv.Error:
        raise csv.Error(f"line {line}: a cell is too long; is a quotation mark open?") from None
    if strict and cells and rows:
        raise csv.Error(f"line {rows[-1][0]}: a quotation mark is never closed.")
    return rows


def _delimiter(lines: list[str]) -> str:
    """The delimiter that cuts the most rows into the same number of cells."""
    sample = [line for line in lines[: 10 * _SAMPLE_LINES] if not line.startswith("#")]

    def agreement(delimiter: str) -> float:
        try:
            widths = [len(cells) for _, cells in _rows(sample[:_SAMPLE_LINES], delimiter)]
        except csv.Error:
            return 0
        counts = Counter(width for width in widths if width > 1)
        return max(counts.values()) / len(widths) if counts else 0

    scores = {delimiter: agreement(delimiter) for delimiter in _DELIMITERS}
    best = max(scores.values())
    if best < 0.5 and agreement(" ") > max(best, 0.8):
        return " "
    return next(key for key, score in scores.items() if score >= 0.75 * best) if best else ","


def _filled(row: Row) -> int:
    return len(row[1]) - row[1].count("")


def _without_margins(rows: list[Row]) -> list[Row]:
    """Drop titles above the table and notes below it: rows with too few cells to belong."""
    fills = Counter(map(_filled, rows[:_SAMPLE_LINES]))
    usual = max(fills, key=lambda fill: (fills[fill] if fill > 1 else 0, fill))

    def is_sparse(row: Row) -> bool:
        is_header_after_corner = not row[1][0] and _filled(row) == usual - 1
        return _filled(row) <= usual / 2 and not is_header_after_corner

    def is_remark(row: Row) -> bool:
        return row[1][0].startswith(("#", "```")) and _filled(row) != usual

    start = next(i for i, row in enumerate(rows) if not (is_sparse(row) or is_remark(row)))
    stop = end = len(rows)
    while end - 1 > start and is_sparse(rows[end - 1]):
        end -= 1
        if rows[end][0] > rows[end - 1][0] + 1 and _filled(rows[end]) == 1:
            stop = end  # Only a blank line tells a note from a row whose other cells are missing.
    return [row for row in rows[start:stop] if not (is_remark(row) and len(row[1]) < usual)]


def _rectangle(path: Path, rows: list[Row]) -> list[Row]:
    header, body = rows[0][1], rows[1:]
    if len(body) > 1 and all(len(cells) == len(header) + 1 and cells[-1] for _, cells in body):
        header.insert(0, "")  # R writes no name above its row names.
    width = len(header)
    for line, cells in body:
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: there are {len(cells)} cells, but {width} on line "
                f"{rows[0][0]}. Put quotation marks round a cell that holds the delimiter."
            )
        if len(cells) != width:
            cells[:] = cells[:width] + [""] * (width - len(cells))
    used = [i for i in range(width) if any(cells[i] for _, cells in rows)]
    if len(used) == width:
        return rows
    return [(line, [cells[i] for i in used]) for line, cells in rows]
