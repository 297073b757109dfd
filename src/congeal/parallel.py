"""Spread chunks of work over threads.

Chunk boundaries never depend on the number of workers, so neither do results.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from threading import Lock
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from congeal.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
ProgressListener = Callable[[str, int, int], None]
RemoteMap = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_remote_map: ContextVar[RemoteMap | None] = ContextVar("remote map", default=None)
_listener: ContextVar[ProgressListener | None] = ContextVar("progress listener", default=None)


def worker_count(n_jobs: int | None) -> int:
    """Threads to use: every core for None or -1, all but one for -2, and so on."""
    if n_jobs is None:
        return cpu_count()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
    return n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)


def chunk_slices(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into consecutive slices of at most `size` items."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> Iterator[Result]:
    """Yield `function(item)` in order, with only a few results in memory at a time."""
    workers = worker_count(n_jobs)
    with single_threaded_blas():
        if workers == 1:
            yield from map(function, items)
            return
        # A pool for each call, because a pool's threads do not survive a fork.
        with ThreadPoolExecutor(workers) as pool:
            pending: deque[Future[Result]] = deque()
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


def map_anywhere(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> Iterator[Result]:
    """`map_in_order` for work that may go to a cluster: pure, and with picklable arguments."""
    remote = _remote_map.get()
    return remote(function, items) if remote else map_in_order(function, items, n_jobs)


@contextmanager
def mapping_with(remote_map: RemoteMap) -> Iterator[None]:
    """Let `remote_map(function, items)` do the work of `map_anywhere` in this block."""
    token = _remote_map.set(remote_map)
    try:
        yield
    finally:
        _remote_map.reset(token)


def map_chunks(
    function: Callable[[slice], Result],
    count: int,
    size: int,
    n_jobs: int | None = None,
    task: str | None = None,
) -> list[Result]:
    """Call `function` on each slice of `range(count)`. A named `task` reports its progress."""
    chunks = chunk_slices(count, size)
    results = []
    outputs = map_in_order(function, chunks, n_jobs if len(chunks) > 1 else 1)
    for chunk, result in zip(chunks, outputs, strict=True):
        results.append(result)
        if task:
            report_progress(task, chunk.stop, count)
    return results


def report_progress(task: str, done: int, total: int) -> None:
    """Tell the current listener, if there is one, how far a task has come."""
    if listener := _listener.get():
        listener(task, done, total)


@contextmanager
def progress_to(listener: ProgressListener) -> Iterator[None]:
    """Send the progress of work done in this block to `listener(task, done, total)`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy has its own BLAS, which is found only once loaded.

    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """The limit is process-wide, so the first holder sets it and the last one lifts it."""

    lock = Lock()
    holders = 0
    limiter: Any = None


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from starting its own threads under ours, which would fight for the cores."""
    with _BlasLimit.lock:
        if _BlasLimit.holders == 0:
            _BlasLimit.limiter = _blas().limit(limits=1)
        _BlasLimit.holders += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.holders -= 1
            if _BlasLimit.holders == 0:
                _BlasLimit.limiter.restore_original_limits()
