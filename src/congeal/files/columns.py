"""Choose columns of numbers from a table, naming any cell that is not one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files import numbers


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

    def deviations(self) -> Array:
        """Each column's standard deviation, or 1 where it is constant."""
        is_constant = (self.values == self.values[0]).all(axis=0)
        return np.where(is_constant, 1, self.values.std(axis=0, ddof=min(1, len(self.values) - 1)))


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
            if name in quantities or is_quantity(self.cells[name]):
                parts[name] = self.numbers(name)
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

    def has(self, entry: str) -> bool:
        """Whether `find` would succeed."""
        try:
            return bool(self.find([entry]))
        except InputError:
            return False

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

    def numbers(self, name: str) -> Array:
        """One column's values, all finite."""
        cells = self.cells[name].to_numpy()
        values = (
            numbers.parse_column(cells, self._decimal_mark(name))
            if cells.dtype == object
            else cells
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

    def _decimal_mark(self, name: str) -> str:
        """The mark that this column, or else the rest of the table, evidently uses."""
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


def two_views(
    tables: Sequence[Table], x: Sequence[str], y: Sequence[str], ignore: Sequence[str]
) -> tuple[Measurements, Measurements]:
    """X and Y, from one table each or from the columns `x` and `y` of a single table."""
    if len(tables) == 2:
        ignored = [[part for part in _entries(ignore, tables) if t.has(part)] for t in tables]
        first, second = map(Table.measurements, tables, (x, y), ignored)
        return first, _paired(first, second)
    (table,) = tables
    x, y = table.find(x), table.find(y)
    if shared := [name for name in x if name in y]:
        raise InputError(f"Column {shared[0]!r} is in both X and Y.")
    rest = [name for name in table.quantities if name not in (*x, *y)]
    if not ((x and y) or ((x or y) and rest)):
        raise InputError("Give a second table, or share out this one's columns with --x and --y.")
    return table.measurements(x or rest, ignore), table.measurements(y or rest, ignore)


def _entries(ignore: Sequence[str], tables: Sequence[Table]) -> list[str]:
    """Entries split at their commas, each of which must be in one of the tables."""
    parts = []
    for entry in ignore:
        parts += [entry] if any(t.has(entry) for t in tables) else entry.split(",")
    tables[0].find([part for part in parts if not tables[1].has(part)])
    return parts


def _paired(first: Measurements, second: Measurements) -> Measurements:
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


def is_quantity(cells: pd.Series) -> bool:
    """Whether most cells that hold anything were meant as numbers."""
    sample = cells.iloc[:: 1 + len(cells) // 25].map(str)
    verdicts = [numbers.resembles_number(cell) for cell in sample if not numbers.is_missing(cell)]
    return 2 * sum(verdicts) >= len(verdicts) > 0 or (not verdicts and any(cells))
