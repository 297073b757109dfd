"""Read a table of measurements: find its header, and which columns hold numbers."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.files import numbers
from congeal.files.columns import Table, is_quantity
from congeal.files.output import original_text
from congeal.files.tables import Grid, read_grid, text_frame
from congeal.images.collection import is_image_file

_SAMPLE_ROWS = 200
_LARGE_FILE_BYTES = 1 << 19
_IDENTIFIER = re.compile(
    r"|unnamed: \d+|#|index|row(names?)?|(.*[ _.])?(id|date)|.*(?-i:[a-z]I[Dd])", re.IGNORECASE
)
_SUMMARY_LABEL = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)


def is_table(path: Path) -> bool:
    """Whether a path is meant as a table rather than as images."""
    if path.suffix.lower() == ".npy":
        return _mapped(path).ndim == 2
    return not (path.is_dir() or is_image_file(path))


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


def _numbered(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def _mapped(path: Path) -> Array:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def _array_table(path: Path) -> Table:
    values = _mapped(path)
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
        if is_quantity(cells[name]) and not _is_identifier(names[position], cells[name])
    ]
    if header and len(cells) > 2 and _are_units(cells[quantities].iloc[0].tolist()):
        warnings.warn(f"{path}, line {cells.index[0]} holds units and is left out.", stacklevel=2)
        cells = cells.iloc[1:]
    return Table(path, cells, quantities, grid.delimiter, decimal)


def _are_units(cells: list[str]) -> bool:
    """Whether a row has words, and never a number, in the columns that hold numbers."""
    has_words = not all(map(numbers.is_missing, cells))
    return len(cells) > 1 and has_words and not any(map(numbers.resembles_number, cells))


def _plain_table(path: Path, decimal: str | None, header: bool | None) -> Table | None:
    """A large table through pandas' fast parser, or None if it needs reading cell by cell."""
    try:
        head = _text_table(path, read_grid(path, _SAMPLE_ROWS), decimal, header)
        evident = numbers.evident_decimal(head.cells[head.quantities].to_numpy().flat)
        quantities = set(head.quantities)
        kinds = {i: float if name in quantities else str for i, name in enumerate(head.cells)}
        start = head.cells.index[0]
        cells = pd.read_csv(
            path,
            sep=head.delimiter,
            decimal=decimal or evident or ("," if head.delimiter == ";" else "."),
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
    for name in cells.columns.difference(head.quantities):
        cells[name] = cells[name].str.strip().map(original_text).astype(object)
    return replace(head, cells=cells)


def _is_identifier(name: str, cells: pd.Series) -> bool:
    return bool(_IDENTIFIER.fullmatch(name)) and bool(cells.map(str.isalnum).mean() > 0.8)


def _has_header(rows: list[list[str]]) -> bool:
    """Whether the first row has words above numbers, or a scale such as years or wavelengths."""
    columns = list(zip(*rows, strict=True))
    numeric = [cells for cells in columns if is_quantity(pd.Series(cells[1:], dtype=object))]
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
    for name, cell in table.cells.iloc[-1].items():
        # A word that other rows use too is a category, such as a rating of "average".
        if _SUMMARY_LABEL.fullmatch(str(cell)) and (table.cells[name] == cell).sum() == 1:
            return True
    for name in table.quantities:
        try:
            values = table.numbers(name)
        except InputError:
            return False  # The fault is reported if that column is chosen.
        if not np.isclose(values[-1], values[:-1].sum(dtype=float), rtol=1e-4, atol=0):
            return False
    return len(table.quantities) > 1 and bool(values[-1])
