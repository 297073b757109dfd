"""The array type used in annotations, and even samples. Docstrings give shapes and dtypes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def evenly_from(rows: Array, count: int) -> Array:
    """Up to `count` of the rows, evenly spaced from the first to the last.

    >>> evenly_from(np.arange(9), 3).tolist()
    [0, 4, 8]
    """
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]
