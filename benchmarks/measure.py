"""How every benchmark times its work and states its results."""

import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

import numpy as np


def seconds(work: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> float:
    """The best wall time of a few calls."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def congeal_command(*arguments: object) -> None:
    """Run the command line in a new process, as a user would."""
    command = [sys.executable, "-m", "congeal", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


def in_own_process(function: Callable[..., None], *arguments: object) -> None:
    """Call a function in a new process, so that `peak_gigabytes` counts only its work."""
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        raise RuntimeError(f"{function.__name__} failed")


def peak_gigabytes() -> float:
    """The most memory that this process, or any that it has waited for, has held."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return max(usage.ru_maxrss for usage in usages) * 1024 / 1e9


def percent(shares: Sequence[float] | np.ndarray) -> str:
    """The mean of independent shares, or of 0/1 outcomes, with its standard error."""
    values = 100 * np.asarray(shares, float)
    return f"{values.mean():.2f}% ± {values.std(ddof=1) / np.sqrt(len(values)):.2f}"


def show(name: str, *cells: object) -> None:
    """Print one row of results."""
    print(f"{name:<52}", *(f"{cell!s:<18}" for cell in cells), flush=True)
