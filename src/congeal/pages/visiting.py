"""Work through many pages, with only a few in memory at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images import ImageSet
from congeal.parallel import map_anywhere, report_progress, worker_count

Result = TypeVar("Result")

_MOST_PAGES_AT_ONCE = 8  # Each page's own work is spread over threads too.


def map_pages(
    work: Callable[[Array], Result], pages: ImageSet, n_jobs: int | None
) -> Iterator[tuple[str, Result | InputError]]:
    """Each page's name, with the result of `work` on it or the reason that there is none."""
    singles = (pages.select([index]) for index in range(len(pages)))
    workers = min(worker_count(n_jobs), _MOST_PAGES_AT_ONCE, len(pages))
    outcomes = map_anywhere(partial(_attempt, work), singles, workers)
    for done, pair in enumerate(zip(pages.names, outcomes, strict=True), 1):
        report_progress("Pages", done, len(pages))
        yield pair


def _attempt(work: Callable[[Array], Result], single: ImageSet) -> Result | InputError:
    page = next(single.read_each())
    try:
        return page if isinstance(page, InputError) else work(page)
    except InputError as error:
        return InputError(str(error))  # Without its traceback, which would keep the page alive.
