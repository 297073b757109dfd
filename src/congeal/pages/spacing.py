"""Words and text from labelled boxes."""

import string
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from congeal.arrays import Array

if TYPE_CHECKING:
    import pandas as pd

UNKNOWN = "\N{REPLACEMENT CHARACTER}"
_NARROWEST_SPACE = 0.2  # In units of the text's size, as all widths are here.
_SURE_SPACE = 1.0


def number_words(boxes: Array, line: Array, unit: Array, labels: Array) -> Array:
    """For each glyph, the number of its word within its line, from 0.

    The gap between two glyphs is the sum of their side bearings, and of a space if there is one.
    Bearings are fitted to the page, so that a narrow glyph in a wide cell brings no space with it.
    Glyphs that are evenly spaced make one word.
    """
    pairs = np.flatnonzero(np.diff(line) == 0)
    starts_word = np.zeros(len(line), int)
    if len(pairs):
        gaps = (boxes[pairs + 1, 0] - boxes[pairs, 0] - boxes[pairs, 2]) / unit[pairs]
        slack = _slack_of_digits(boxes[:, 2] / unit, labels)
        gaps -= (slack[pairs] + slack[pairs + 1]) / 2
        gaps = _set_to_the_right(gaps, boxes, pairs, unit, labels)
        kinds = np.unique(labels.astype(str), return_inverse=True)[1]
        starts_word[pairs + 1] = _are_spaces(gaps, kinds[pairs], kinds[pairs + 1])
    words = starts_word.cumsum()
    return words - words[np.searchsorted(line, line)]


def _slack_of_digits(widths: Array, labels: Array) -> Array:
    """How much narrower each digit is than the others. Most type gives them all one cell."""
    is_digit = _are_digits(labels)
    cell = np.quantile(widths[is_digit], 0.75) if is_digit.any() else 0
    return is_digit * np.maximum(cell - widths, 0)


def _set_to_the_right(gaps: Array, boxes: Array, pairs: Array, unit: Array, labels: Array) -> Array:
    """The gaps, but those between digits measured by right edges if that is far more even.

    A display's 1 stands at the right of its cell, where type centres it.
    """
    is_digit = _are_digits(labels)
    in_number = is_digit[pairs] & is_digit[pairs + 1]
    if in_number.sum() < 2:
        return gaps
    steps = (np.diff(boxes[:, 0] + boxes[:, 2])[pairs] / unit[pairs])[in_number]
    if 3 * steps.std() < gaps[in_number].std():
        gaps = gaps.copy()
        gaps[in_number] = steps - np.median(steps - gaps[in_number])
    return gaps


def _are_digits(labels: Array) -> Array:
    return np.isin(labels.astype(str), list(string.digits))


def _are_spaces(gaps: Array, before: Array, after: Array) -> Array:
    usual = np.quantile(gaps, 0.3)
    is_sure = gaps > usual + _SURE_SPACE
    gaps = np.minimum(gaps - usual, _SURE_SPACE)
    kinds = np.eye(max(before.max(), after.max()) + 1, dtype=bool)
    left, right = (sparse.csr_array(kinds)[side].astype(float) for side in (before, after))
    # A glyph's two bearings are alike until its neighbours show otherwise.
    bearings = sparse.hstack([left + right, 0.5 * left, 0.5 * right], format="csr")
    residual, is_space = gaps, np.zeros(len(gaps), bool)
    for _ in range(4):
        is_space = residual > _valley(residual)
        if not is_space.any():
            break
        # Justified spaces vary too much to say much about bearings.
        weight = np.where(is_space, 0.2, 1.0) * ~is_sure
        levels = np.where(is_space, np.median(residual[is_space]), np.median(residual[~is_space]))
        fitted = lsqr(bearings * weight[:, None], (gaps - levels) * weight, damp=1.2)[0]
        residual = gaps - bearings @ fitted
    is_space = residual > _valley(residual)
    if not is_space.any():
        return is_sure
    within = residual[~is_space]
    width = np.median(residual[is_space]) - np.median(within)
    return is_space | is_sure if width > max(_NARROWEST_SPACE, 3.5 * within.std()) else is_sure


def _valley(values: Array) -> float:
    """Where to cut values into a narrow low class and a wider high one, by least likely error."""
    ordered = np.sort(values)
    if len(ordered) < 2:
        return np.inf
    low = np.arange(1, len(ordered))
    sums, squares = ordered.cumsum(), np.square(ordered).cumsum()
    spread = np.zeros(len(low))
    for count, total, square, floor in (
        (low, sums[:-1], squares[:-1], 0.04),
        (low[::-1], sums[-1] - sums[:-1], squares[-1] - squares[:-1], 0.08),
    ):
        variance = square / count - (total / count) ** 2 + floor**2
        spread += count * np.log(variance / count)
    cut = spread.argmin()
    # About halfway to the narrower spaces, since justified lines stretch the others.
    within, spaces = np.median(ordered[: cut + 1]), np.quantile(ordered[cut + 1 :], 0.3)
    return float(within + 0.47 * (spaces - within))


def table_text(table: "pd.DataFrame") -> str:
    """The text of a table of glyphs in reading order, as `Reading.to_frame` or `glyphs.csv` has it.

    It needs the columns `line`, `word`, `label` and `status`. A glyph with no example is written
    as U+FFFD. If there is a `page` column, a blank line comes between pages.
    """
    pages = table["page"] if "page" in table else [""] * len(table)
    rows = zip(pages, table["line"], table["word"], table["label"], table["status"], strict=True)
    texts = []
    for _, page in groupby(
        (row for row in rows if row[4] not in ("blank", "unreadable")), lambda row: row[0]
    ):
        text = ""
        for _, line in groupby(page, lambda row: row[1]):
            words = (
                "".join(UNKNOWN if row[4] == "unknown" else str(row[3]) for row in word)
                for _, word in groupby(line, lambda row: row[2])
            )
            text += " ".join(words) + "\n"
        texts.append(text)
    return "\n".join(texts)
