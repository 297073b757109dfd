"""Split glyphs that touch, and join broken ones, where the examples explain the result better.

Lengths here are in units of the text's size, and prices in units of a usual glyph's `Misfit`.
"""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from congeal.arrays import Array
from congeal.pages.glyphs import Cutout, ink_extents
from congeal.pages.misfit import Misfit
from congeal.pages.seams import Sliced, slice_run
from congeal.parallel import chunk_slices

if TYPE_CHECKING:
    from congeal.recognition import Recognizer

_NEAR = 0.2  # Neighbours closer than this may be parts of one glyph.
_WIDEST = 1.9  # No piece is wider than this.
_LONGEST = 24  # Nor is anything longer a word of touching glyphs.
_SUSPECT, _SUSPECT_IF_WIDE = 2.2, 1.5  # The prices from which a glyph is sliced.
_STILL_SUSPECT = 6.0  # The price from which it is then sliced again, finely.
_GOOD = 4.0  # A piece must be this good, so that an unknown symbol is not minced into known ones.
_GLYPH_INK = 0.2  # The area of a usual glyph's ink.
_RUNS_AT_ONCE = 128


class _Piece(NamedTuple):
    """One way to read slices `start` to `stop` of a run as a glyph."""

    start: int
    stop: int
    price: float
    fee: float
    cutout: Cutout


def recut(cutouts: list[Cutout], model: "Recognizer") -> tuple[list[Cutout], Array]:
    """Cut each run of ill-matched neighbours in the way that costs least. Also gives the prices."""
    if not cutouts:
        return [], np.empty(0)
    misfit = Misfit(model, cutouts)
    is_wide = np.diff(_edges(cutouts))[:, 0] > 0.95 * _units(cutouts)
    is_suspect = misfit.of_page > np.where(is_wide, _SUSPECT_IF_WIDE, _SUSPECT)
    cutouts, prices = _improve(cutouts, misfit.of_page, is_suspect, misfit, finely=False)
    # Fine slicing is slow, and if much of the page needs it then examples are missing instead.
    is_suspect = prices > _STILL_SUSPECT
    if is_suspect.sum() <= 10 + 0.05 * len(cutouts):
        return _improve(cutouts, prices, is_suspect, misfit, finely=True)
    return cutouts, prices


def _edges(cutouts: list[Cutout]) -> Array:
    return ink_extents(cutouts)[:, [0, 2]]


def _units(cutouts: list[Cutout]) -> Array:
    return np.array([cutout.unit for cutout in cutouts])


def _improve(
    cutouts: list[Cutout], prices: Array, is_suspect: Array, misfit: Misfit, finely: bool
) -> tuple[list[Cutout], Array]:
    """One pass. The pieces of many runs are priced at once, since each call has an overhead."""
    runs = _runs(cutouts, is_suspect)
    result: list[tuple[Cutout, float]] = []
    done = 0
    for batch in chunk_slices(len(runs), _RUNS_AT_ONCE):
        sliced = [slice_run(cutouts[run], is_suspect[run].tolist(), finely) for run in runs[batch]]
        spans = [list(_new_spans(each)) for each in sliced]
        cut = [each.piece(*span) for each, own in zip(sliced, spans, strict=True) for span in own]
        priced = zip(misfit(cut).tolist() if cut else [], cut, strict=True)
        for run, each, own in zip(runs[batch], sliced, spans, strict=True):
            old = zip(pairwise(each.firsts), prices[run].tolist(), cutouts[run], strict=True)
            pieces = [_Piece(*span, price, 0, cutout) for span, price, cutout in old]
            dearest = max(_GOOD, 0.3 * prices[run].max())
            for span, (price, cutout) in zip(own, islice(priced, len(own)), strict=True):
                # Only splitting can mince a glyph, so joining whole cutouts is held to less.
                is_join = set(span) <= set(each.firsts)
                if price < (2 * dearest if is_join else dearest):
                    pieces.append(_Piece(*span, price, misfit.fee / (1 + is_join), cutout))
            result += zip(cutouts[done : run.start], prices[done : run.start], strict=True)
            result += [(piece.cutout, piece.price) for piece in _cheapest(each, pieces)]
            done = run.stop
    result += zip(cutouts[done:], prices[done:], strict=True)
    return [cutout for cutout, _ in result], np.array([price for _, price in result])


def _runs(cutouts: list[Cutout], is_suspect: Array) -> list[slice]:
    """Suspects, each with the neighbours that it nearly touches."""
    (left, right), unit = _edges(cutouts).T, _units(cutouts)
    is_text = right - left < _LONGEST * unit
    linked = (np.diff([c.line for c in cutouts]) == 0) & (left[1:] - right[:-1] < _NEAR * unit[1:])
    linked &= (is_suspect[1:] | is_suspect[:-1]) & is_text[1:] & is_text[:-1]
    bounds = pairwise(np.r_[0, np.flatnonzero(~linked) + 1, len(cutouts)].tolist())
    return [slice(a, b) for a, b in bounds if is_text[a] and is_suspect[a:b].any()]


def _new_spans(sliced: Sliced) -> Iterator[tuple[int, int]]:
    """The ranges of slices that could be one glyph, other than those it was made of."""
    old, boxes = set(pairwise(sliced.firsts)), sliced.boxes.tolist()
    for start in range(len(boxes)):
        left, _, right, _ = boxes[start]
        for stop in range(start + 1, len(boxes) + 1):
            left, right = min(left, boxes[stop - 1][0]), max(right, boxes[stop - 1][2])
            if right - left > _WIDEST * sliced.whole.unit:
                break
            if right > left and (start, stop) not in old:
                yield start, stop


def _cheapest(sliced: Sliced, pieces: list[_Piece]) -> list[_Piece]:
    """The pieces that cover a run at the least price, each weighed by its ink."""
    ink = np.r_[0, sliced.mass.cumsum()] / (_GLYPH_INK * sliced.whole.unit**2)
    best: dict[int, tuple[float, list[_Piece]]] = {0: (0.0, [])}
    for piece in sorted(pieces, key=lambda piece: piece.start):
        if piece.start in best:
            total, path = best[piece.start]
            total += max(ink[piece.stop] - ink[piece.start], 0.4) * piece.price + piece.fee
            if piece.stop not in best or total < best[piece.stop][0]:
                best[piece.stop] = total, [*path, piece]
    return best[len(sliced.mass)][1]
