"""Read numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable

import numpy as np

from congeal.arrays import Array

_MISSING = {"", "na", "n/a", "nan", "null", "none", "nil", "-", "--", "–", "—", "?", ".", "<na>"}
_TRUTH = {"true": "1", "false": "0"}
_CURRENCY = "$€£¥₹"
_PLAIN_SIGNS = str.maketrans("−–－．，\xa0\u202f\u2009’", "---.,   '", _CURRENCY)
_DRESSED = re.compile(r"(\()? *([+-])? *([\d.,' ]*[\d.,](?:[eE][+-]?\d+)?) *(%)? *(-)? *(\))?")
_WITH_MARK = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, groups in ((".", ",' "), (",", ".' "))
}
# A number with a unit or a bound, such as "12 kg" or "<0.1", or a spreadsheet's error value.
_NEARLY_A_NUMBER = re.compile(r"[<>~≤≥=]* *[+-]?[\d.,]*\d *[^\d\s]{0,8}|#[A-Z/0]+[!?]?")

_DATE = re.compile(r"\d{1,4}\.\d\d?\.\d{1,4}\.?")


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or one of the usual ways to say that."""
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    is_plain = cell.removeprefix("-").replace(".", "", 1).isdecimal()
    return is_plain or any(np.isfinite(parse_number(cell, mark)) for mark in ".,")


def resembles_number(cell: str) -> bool:
    """Whether a cell was evidently meant as a quantity, readable or not."""
    return is_number(cell) or bool(_NEARLY_A_NUMBER.fullmatch(cell) and not _DATE.fullmatch(cell))


def parse_number(cell: str, decimal: str) -> float:
    """A cell's value, or NaN. `(5)` and `5-` are -5, `5%` is 0.05, and `TRUE` is 1."""
    text = _TRUTH.get(cell.lower()) or cell.translate(_PLAIN_SIGNS).strip().removeprefix("'")
    if not (match := _DRESSED.fullmatch(text)):
        return np.nan
    opening, sign, digits, percent, trailing, closing = match.groups()
    signs = [mark for mark in (opening, sign, trailing) if mark]
    if (
        bool(opening) != bool(closing)
        or len(signs) > 1
        or not _WITH_MARK[decimal].fullmatch(digits)
    ):
        return np.nan
    try:
        value = float(re.sub(rf"[^\deE+\-{decimal}]", "", digits).replace(",", "."))
    except ValueError:
        return np.nan
    return (value if signs in ([], ["+"]) else -value) / (100 if percent else 1)


def parse_column(cells: Array, decimal: str) -> Array:
    """The values of text cells (n,), with NaN for any that is not a number."""
    joined = "\n".join(cells)
    if "_" not in joined and ("," if decimal == "." else ".") not in joined:
        try:
            return np.array(joined.replace(",", ".").split("\n"), float).reshape(len(cells))
        except ValueError:
            pass
    values = {cell: parse_number(cell, decimal) for cell in set(cells)}
    return np.array([values[cell] for cell in cells])


def marked(cells: Iterable[str]) -> Iterable[str]:
    """The cells whose value could depend on the decimal mark."""
    return (cell for cell in cells if "." in cell or "," in cell)


def evident_decimal(cells: Iterable[str]) -> str | None:
    """The mark that most of the first telling cells, such as `1,5` or `1,234.5`, need."""
    votes = ""
    for cell in marked(cells):
        possible = "".join(mark for mark in ".," if np.isfinite(parse_number(cell, mark)))
        votes += possible if len(possible) == 1 else ""
        if len(votes) == 5:
            break
    return max(".,", key=votes.count) if votes else None
