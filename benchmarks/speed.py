"""Every feature on one image, a usual input and ten times that, in Python and as a command.

The peer is the fastest other tool for the job, however accurate. Gaps are listed last, worst first.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.measure import congeal_command, seconds, show
from benchmarks.speed_jobs import JOBS, Job

_QUICK = 0.5  # Work that takes less than this many seconds is timed again.


def timed(work: Callable[[], object]) -> float:
    first = seconds(work, 1, warm_up=False)
    return min(first, seconds(work, 2, warm_up=False)) if first < _QUICK else first


def features(*names: str) -> None:
    show("", "Python", "command", "peer", "peer / Python")
    gaps = []
    for name in names or JOBS:
        make, sizes = JOBS[name]
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
                job: Job = make(size, Path(folder))
                if size == sizes[0]:
                    job.ours(), job.peer and job.peer()
                ours, cells = timed(job.ours), ["", "", ""]
                if job.command:
                    run = partial(congeal_command, *job.command, "-o", Path(folder, "out"))
                    cells[0] = f"{timed(run):.2f} s"
                if job.peer:
                    peer = timed(job.peer)
                    cells[1:] = f"{peer:.3g} s", f"{peer / ours:.2f}x"
                    gaps.append((ours - peer, f"{name}, {job.size}"))
                show(f"{name}, {job.size}", f"{ours:.3g} s", *cells)
    for gap, title in sorted(gaps, reverse=True):
        if gap > 0.01:
            show(f"Behind: {title}", f"{gap:.2f} s")


def start_up() -> None:
    """A new process each time. The first demo ever has an empty cache of compiled kernels."""
    show("congeal --help", f"{seconds(partial(congeal_command, '--help'), 5):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "congeal", "demo", "-o", folder]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "cache"))}
        demo = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
        show("congeal demo, the first time", f"{seconds(demo, 1, warm_up=False):.1f} s")
        show("congeal demo", f"{seconds(demo, 2, warm_up=False):.1f} s")


CASES = {"start_up": start_up, "features": features}
