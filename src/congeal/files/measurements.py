"""Tables of measurements: columns of numbers, beside columns of text that name the rows."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files import numbers
from congeal.files.tables import Grid, read_grid, text_frame

_SAMPLE_ROWS = 200
_LARGE_FILE_BYTES = 1 << 19
_IDENTIFIER = re.compile(r"|unnamed: \d+|#|index|row(names?)?|(.*[ _.])?id", re.IGNORECASE)
_SUMMARY_LABEL = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)


@dataclass(frozen=True)
class Measurements:
    """Chosen columns of a table.

    Attributes
    ----------
    names, values : the d columns of numbers, and their values, (n, d).
    labels : the table's text and identifier columns, indexed by line number.
    """

    names: list[str]
    values: Array
    labels: pd.DataFrame


@dataclass(frozen=True)
class Table:
    """A table whose cells are checked only once their column is chosen.

    Attributes
    ----------
    cells : indexed by line number. A column holds text, or numbers that are already read.
    quantities : the columns that hold measurements.
    decimal : the decimal mark, where the user gave one.
    """

    path: Path
    cells: pd.DataFrame
    quantities: list[str]
    delimiter: str = ","
    decimal: str | None = None

    def measurements(self, columns: Sequence[str] = (), ignore: Sequence[str] = ()) -> Measurements:
        """The values of `columns`, or of all quantities. Categories become columns of 0 and 1.

        Each entry is a name, a number from 1, a range `first:last`, or several with commas between.
        """
        left_out = set(self.find(ignore))
        chosen = self.find(columns) or self.quantities or list(self.cells)
        chosen = [name for name in chosen if name not in left_out]
        if not chosen:
            raise InputError(f"No column of {self.path} is left to analyse.")
        quantities = set(self.quantities)
        parts: dict[str, Array] = {}
        for name in chosen:
            if name in quantities or _is_quantity(self.cells[name]):
                parts[name] = self._numbers(name)
            else:
                parts |= self._indicators(name)
        labels = self.cells[[name for name in self.cells if name not in quantities | left_out]]
        if left_out:
            labels = labels.join(self.cells[[name for name in self.cells if name in left_out]])
        return Measurements(list(parts), np.array(list(parts.values())).T, labels)

    def find(self, entries: Sequence[str]) -> list[str]:
        """The names of the columns that `entries` ask for, each once."""
        names, found = list(self.cells), []
        for entry in entries:
            for part in [entry] if entry in names else entry.split(","):
                ends = [part] if part.strip() in names else part.split(":", 1)
                positions = [self._position(end.strip(), names) for end in ends]
                found += names[min(positions) : max(positions) + 1]
        return list(dict.fromkeys(found))

    def _position(self, wanted: str, names: list[str]) -> int:
        if wanted in names:
            return names.index(wanted)
        alike = [i for i, name in enumerate(names) if name.casefold() == wanted.casefold()]
        if len(alike) == 1:
            return alike[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return int(wanted) - 1
        listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
        raise InputError(f"{self.path} has no column {wanted!r}. Its columns are: {listed}.")

    def _numbers(self, name: str) -> Array:
        cells = self.cells[name].to_numpy()
        values = (
            numbers.parse_column(cells, self._decimal(name)) if cells.dtype == object else cells
        )
        self._refuse(name, ~np.isfinite(values))
        return values

    def _indicators(self, name: str) -> dict[str, Array]:
        cells = self.cells[name]
        self._refuse(name, (cells == "").to_numpy())
        levels = sorted(set(cells))
        if len(levels) > len(cells) / 2:
            raise InputError(
                f"{self._place(name, 0)}: {cells.iloc[0]!r} is not a number, and the column has "
                "too many different values to be categories."
            )
        return {f"{name}={level}": (cells == level).to_numpy(float) for level in levels}

    def _decimal(self, name: str) -> str:
        cells = self.cells[name].to_numpy()
        if mark := self.decimal or numbers.evident_decimal(cells):
            return mark
        doubtful = next(filter(numbers.is_number, numbers.marked(cells)), None)
        if doubtful is None or ("." in doubtful and self.delimiter == ","):
            return "."
        if mark := numbers.evident_decimal(self.cells[self.quantities].to_numpy().flat):
            return mark
        if "." in doubtful and self.delimiter != ";":
            return "."
        raise InputError(
            f"{self._place(name, list(cells).index(doubtful))}: in {doubtful!r} the mark could "
            "stand for decimals or for thousands. Give the decimal mark: --decimal . or --decimal ,"
        )

    def _refuse(self, name: str, is_bad: Array) -> None:
        if not is_bad.any():
            return
        row, more = int(is_bad.argmax()), int(is_bad.sum()) - 1
        cell = str(self.cells[name].iloc[row])
        fault = "is missing" if numbers.is_missing(cell) else "is not a number"
        raise InputError(
            f"{self._place(name, row)}: the value {f'{cell[:40]!r} ' if cell else ''}{fault}"
            f"{f' ({more} more in this column)' if more else ''}. "
            "Correct it, remove the row, or leave the column out with --ignore."
        )

    def _place(self, name: str, row: int) -> str:
        return f"{self.path}, line {self.cells.index[row]} (data row {row + 1}), column {name!r}"


def read_table(path: Path, decimal: str | None = None, header: bool | None = None) -> Table:
    """Read delimited text, or a 2-D `.npy` file.

    Parameters
    ----------
    decimal : "." or ",". By default the cells must show which it is.
    header : whether the first row names the columns. By default it does unless it looks like data.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be . or , and not {decimal!r}.")
    if path.suffix.lower() == ".npy":
        return _array_table(path)
    table = None
    if path.stat().st_size > _LARGE_FILE_BYTES:
        table = _plain_table(path, decimal, header)
    if table is None:
        table = _text_table(path, read_grid(path), decimal, header)
    if table.cells.empty:
        raise InputError(f"{path} has no rows below its header.")
    return _without_summary_rows(table)


def paired(first: Measurements, second: Measurements) -> Measurements:
    """`second`, with its rows in the order of `first` where a column names the rows of both."""
    counts = len(first.values), len(second.values)
    if counts[0] != counts[1]:
        raise InputError(
            f"The tables must hold the same rows, but have {counts[0]} and {counts[1]}."
        )
    for name in first.labels.columns.intersection(second.labels.columns):
        ours, theirs = pd.Index(first.labels[name]), pd.Index(second.labels[name])
        if ours.is_unique and theirs.is_unique:
            order = theirs.get_indexer(ours)
            if (order >= 0).all():
                return Measurements(second.names, second.values[order], second.labels.iloc[order])
            if (order >= 0).any():
                raise InputError(
                    f"The tables must hold the same rows, but {ours[order.argmin()]!r} is in "
                    f"column {name!r} of the first only."
                )
    return second


def _numbered(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def _array_table(path: Path) -> Table:
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if values.ndim != 2 or values.dtype.kind not in "buif" or not values.size:
        raise InputError(f"{path} holds {values.dtype} of shape {values.shape}, not a table.")
    names = _numbered(values.shape[1])
    return Table(path, pd.DataFrame(values, range(1, len(values) + 1), names, copy=False), names)


def _text_table(path: Path, grid: Grid, decimal: str | None, header: bool | None) -> Table:
    first = grid.rows[0][1]
    if header is None:
        header = _has_header([cells for _, cells in grid.rows[:_SAMPLE_ROWS]])
        if not header:
            warnings.warn(
                f"{path} seems to have no header, so its columns are numbered from 1. "
                "If its first row does name them, pass --header.",
                stacklevel=2,
            )
    names = [re.sub(r"^# +", "", first[0]), *first[1:]] if header else _numbered(len(first))
    cells = text_frame(names, grid.rows[1:] if header else grid.rows)
    quantities = [
        name
        for position, name in enumerate(cells)
        if _is_quantity(cells[name]) and not _is_identifier(names[position], cells[name])
    ]
    return Table(path, cells, quantities, grid.delimiter, decimal)


def _plain_table(path: Path, decimal: str | None, header: bool | None) -> Table | None:
    """A large table through pandas' fast parser, or None if it needs reading cell by cell."""
    try:
        head = _text_table(path, read_grid(path, _SAMPLE_ROWS), decimal, header)
        marks = {head._decimal(name) for name in head.quantities}
        kinds = {i: float if name in head.quantities else str for i, name in enumerate(head.cells)}
        start = head.cells.index[0]
        cells = pd.read_csv(
            path,
            sep=head.delimiter,
            decimal=max(marks, key=",".__eq__),
            header=None,
            skiprows=start - 1,
            dtype=kinds,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
        cells = cells.set_axis(head.cells.columns, axis=1).set_axis(cells.index + start)
    except (ValueError, IndexError):
        return None
    return replace(head, cells=cells)


def _is_quantity(cells: pd.Series) -> bool:
    """Whether most cells that hold anything were meant as numbers."""
    sample = cells.iloc[:: 1 + len(cells) // 25].map(str)
    verdicts = [numbers.resembles_number(cell) for cell in sample if not numbers.is_missing(cell)]
    return 2 * sum(verdicts) >= len(verdicts) > 0 or (not verdicts and any(cells))


def _is_identifier(name: str, cells: pd.Series) -> bool:
    return bool(_IDENTIFIER.fullmatch(name)) and bool(cells.map(str.isalnum).mean() > 0.8)


def _has_header(rows: list[list[str]]) -> bool:
    """Whether the first row has words above numbers, or a scale such as years or wavelengths."""
    columns = list(zip(*rows, strict=True))
    numeric = [cells for cells in columns if _is_quantity(pd.Series(cells[1:], dtype=object))]
    tops = [cells[0] for cells in numeric]
    if not numeric or not all(map(numbers.is_number, tops)):
        return 2 * sum(map(numbers.is_number, tops)) <= len(tops) or not all(
            numbers.resembles_number(top) or numbers.is_missing(top) for top in tops
        )
    if tops == [str(position) for position in range(len(tops))] and len(tops) > 1:
        return True
    decimal = numbers.evident_decimal(cell for cells in numeric for cell in cells) or "."
    steps = np.diff([numbers.parse_column(np.array(cells), decimal) for cells in numeric], axis=0)
    if len(steps) < 2:
        return False
    is_even = np.isclose(steps, steps[0]).all(axis=0) & (steps[0] != 0)
    is_ordered = np.abs(np.sign(steps).sum(axis=0)) == len(steps)
    is_scale = is_even | (is_ordered & (len(steps) >= 9))
    return bool(is_scale[0] and is_scale[1:].mean() < 0.02)


def _without_summary_rows(table: Table) -> Table:
    """Drop totals and averages from the foot of a table, where they would pass for data."""
    while len(table.cells) > 3 and _ends_with_summary(table):
        line = table.cells.index[-1]
        warnings.warn(f"{table.path}, line {line} sums up the rest and is left out.", stacklevel=3)
        table = replace(table, cells=table.cells.iloc[:-1])
    return table


def _ends_with_summary(table: Table) -> bool:
    if any(_SUMMARY_LABEL.fullmatch(str(cell)) for cell in table.cells.iloc[-1]):
        return True
    for name in table.quantities:
        try:
            values = table._numbers(name)
        except InputError:
            return False  # The fault is reported if that column is chosen.
        if not np.isclose(values[-1], values[:-1].sum(dtype=float), rtol=1e-4, atol=0):
            return False
    return len(table.quantities) > 1 and bool(values[-1])
