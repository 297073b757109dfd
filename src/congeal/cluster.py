"""Send chunks of files to the workers of a Dask scheduler."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from congeal.errors import InputError, import_extra
from congeal.parallel import mapping_with

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 60


@contextmanager
def connected_to(address: str) -> Iterator[None]:
    """Run `parallel.map_anywhere`, and Dask arrays, on a scheduler's workers in this block.

    The workers need congeal, and must find each picture file at the same absolute path.
    """
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client, mapping_with(partial(_map_on_workers, client)):
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from None
        yield


def _map_on_workers(
    client: Any, function: Callable[[Any], Any], items: Iterable[Any]
) -> Iterator[Any]:
    # As the result of a task, the function reaches each worker once and outlives a worker's death.
    shared = client.submit(_same, _Opaque(function), pure=False)
    window = 4 * max(sum(client.nthreads().values()), 1)
    pending: deque[Any] = deque()
    for item in items:
        pending.append(client.submit(_call, shared, _Opaque(item), pure=False))
        if len(pending) > window:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class _Opaque:
    """Keeps Dask from searching a value for tasks and taking it apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _same(value: _Opaque) -> _Opaque:
    return value


def _call(function: _Opaque, item: _Opaque) -> Any:
    return function.value(item.value)
