"""Choose between symbols that the type does not tell apart, such as l and I, by their word."""

import unicodedata
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from congeal.arrays import Array
from congeal.pages.lines import split_by

if TYPE_CHECKING:
    from congeal.recognition import Examples, Labelling

_SAME_SHAPE = 0.96  # A correlation.
_SAME_HEIGHT = 0.03
_KINDS = ("Ll", "Lu", "Nd")  # Small letters, capitals and digits.


def settle_ties(found: "Labelling", words: Array, examples: "Examples") -> "Labelling":
    """Give each tied glyph the case of its word, as "doubtful". `words` numbers the words."""
    pairs = list(zip(found.label.tolist(), found.runner_up.tolist(), strict=True))
    ties = {pair for pair in set(pairs) if _is_tie(pair, examples)}
    is_tied = np.array([pair in ties for pair in pairs], bool)
    swap = np.zeros(len(pairs), bool)
    for word in split_by(np.arange(len(pairs)), words) if ties else []:
        # A word's first letter may be a capital in any case, so it neither votes nor yields.
        word = word[[_kind(pairs[glyph][0]) in _KINDS for glyph in word]][1:]
        votes = {_kind(pairs[glyph][0]) for glyph in word[~is_tied[word]]}
        for glyph in word[is_tied[word]]:
            swap[glyph] = votes == {_kind(pairs[glyph][1])}
    return replace(
        found,
        label=np.where(swap, found.runner_up, found.label),
        runner_up=np.where(swap, found.label, found.runner_up),
        confidence=np.where(swap, 0.5, found.confidence),
        status=np.where(swap, "doubtful", found.status),
    )


def _kind(label: object) -> str:
    return unicodedata.category(label) if isinstance(label, str) and len(label) == 1 else ""


def _is_tie(pair: tuple[object, object], examples: "Examples") -> bool:
    """Whether two labels differ in case, but their examples in neither shape nor height."""
    if len({_kind(label) for label in pair} & set(_KINDS)) < 2:
        return False
    rows = [np.argmax(examples.labels == label) for label in pair]
    first, second = examples.moments[rows, 3]
    likeness = np.corrcoef(examples.frames[rows].reshape(2, -1))[0, 1]
    is_one_letter = str(pair[0]).lower() == str(pair[1]).lower()  # Then the line tells them apart.
    return (
        likeness > _SAME_SHAPE and abs(np.log(first / second)) < _SAME_HEIGHT and not is_one_letter
    )
