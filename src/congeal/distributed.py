"""Run an in-memory function over the row blocks of Dask arrays.

Dask is imported only once one of its arrays is given. The work goes to whichever scheduler is
current. Functions must be pure, since a task whose worker dies is run again.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from congeal.errors import InputError

Summary = TypeVar("Summary")

_SUMMARIES_A_MERGE = 4


def is_dask_array(value: object) -> bool:
    """Whether `value` is a Dask array."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(value, module.Array)


def as_row_blocks(array: Any) -> Any:
    """The same Dask array with whole rows in every block. Its row count may stay unknown."""
    if any(math.isnan(size) for size in array.shape[1:]):
        array = array.copy().compute_chunk_sizes()
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1))


def with_row_count(array: Any) -> Any:
    """`as_row_blocks`, with the rows counted if their number is unknown. That takes a pass."""
    array = as_row_blocks(array)
    return array.copy().compute_chunk_sizes() if math.isnan(array.shape[0]) else array


def flatten_rows(array: Any) -> Any:
    """An (n, ...) Dask array as (n, d), in row blocks."""
    array = as_row_blocks(array)
    if array.ndim == 2:
        return array
    width = math.prod(array.shape[1:])
    return map_rows(lambda block: block.reshape(len(block), width), array, (width,), array.dtype)


def map_rows(
    function: Callable[[Any], Any], array: Any, row_shape: Sequence[int], dtype: Any
) -> Any:
    """A lazy array of `function(block)`, which gives one row of `row_shape` for each of its rows.

    `function` is sent to each worker once, and never sees an empty block.
    """
    import dask.array

    array = as_row_blocks(array)
    no_rows = np.empty((0, *row_shape), dtype)
    inner = range(1, array.ndim)
    outer = {-1 - axis: size for axis, size in enumerate(row_shape)}
    return dask.array.blockwise(
        _call_unless_empty,
        (0, *outer),
        *(_shared(function), None, no_rows, None, array, (0, *inner)),
        new_axes=outer,
        concatenate=True,
        align_arrays=False,
        meta=no_rows,
    )


def reduce_rows(
    summarise: Callable[..., Summary],
    merge: Callable[[Summary, Summary], Summary],
    *arrays: Any,
) -> Summary:
    """Compute `summarise(*blocks)` for each row block, and merge the results in row order.

    At least one of `arrays` is a Dask array; the others may be chunked otherwise, or in memory.
    Neither function sees an empty block, and only summaries leave the workers.
    """
    from dask import delayed

    shared = _shared(summarise)
    columns = [array.to_delayed().ravel() for array in _aligned(arrays)]
    level = [
        delayed(_summarise_block)(shared, number, *blocks)
        for number, blocks in enumerate(zip(*columns, strict=True))
    ]
    while len(level) > 1:
        level = [
            delayed(_merge_all)(merge, *level[start : start + _SUMMARIES_A_MERGE])
            for start in range(0, len(level), _SUMMARIES_A_MERGE)
        ]
    summary = level[0].compute()
    if summary is None:
        raise InputError("The Dask array has no rows.")
    return summary


def _shared(function: Callable[..., Any]) -> Any:
    from dask import delayed

    # Without a name of its own, a function would be pickled and hashed to make one.
    return delayed(function, pure=False, traverse=False)


def _aligned(arrays: Sequence[Any]) -> list[Any]:
    import dask.array

    blocks = [
        as_row_blocks(array if is_dask_array(array) else dask.array.from_array(array, -1))
        for array in arrays
    ]
    if len(blocks) == 1:
        return blocks
    # Equal numbers of blocks would not prove that the rows pair up, so sizes are always counted.
    blocks = list(map(with_row_count, blocks))
    counts = [array.shape[0] for array in blocks]
    if len(set(counts)) > 1:
        raise InputError(f"The inputs have inconsistent numbers of samples: {counts}.")
    finest = max(blocks, key=lambda array: array.numblocks[0])
    return [array.rechunk({0: finest.chunks[0]}) for array in blocks]


def _call_unless_empty(function: Callable[[Any], Any], no_rows: Any, block: Any) -> Any:
    return function(block).astype(no_rows.dtype, copy=False) if block.shape[0] else no_rows


def _summarise_block(
    summarise: Callable[..., Summary], number: int, *blocks: Any
) -> Summary | None:
    try:
        return summarise(*blocks) if blocks[0].shape[0] else None
    except InputError as error:
        raise InputError(f"In row block {number} of the Dask array: {error}") from None


def _merge_all(
    merge: Callable[[Summary, Summary], Summary], *summaries: Summary | None
) -> Summary | None:
    present = [summary for summary in summaries if summary is not None]
    return reduce(merge, present) if present else None
