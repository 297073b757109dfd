"""What every command shows: progress, warnings, errors and its exit status."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from congeal.errors import InputError, MissingExtraError

EXIT_SOME_INPUTS_FAILED = 1
EXIT_NOTHING_DONE = 2
_FAILURES_NAMED = 5


def with_plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Turn the errors that a user can put right, and warnings, into one line each."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                warnings.filterwarnings("ignore", "Image size")  # Pillow's limit is below ours.
                return command(**arguments)
        except (InputError, MissingExtraError) as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        except MemoryError:
            message = "There is not enough memory for this input."
        typer.echo(f"Error: {message}", err=True)
        raise typer.Exit(EXIT_NOTHING_DONE)

    return run


@contextmanager
def showing_progress() -> Iterator[None]:
    """Draw a bar for each task that the library reports, when a terminal is watching."""
    from rich.console import Console
    from rich.progress import Progress, TaskID

    from congeal.parallel import progress_to

    console = Console(stderr=True)
    bars: dict[str, TaskID] = {}

    def update(task: str, done: int, total: int) -> None:
        if task not in bars:
            bars[task] = progress.add_task(task)
        progress.update(bars[task], completed=done, total=total)

    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    with progress, progress_to(update):
        yield


@contextmanager
def using_scheduler(address: str | None) -> Iterator[None]:
    """Send the work on files in this block to a Dask scheduler, if there is an address."""
    if address is None:
        yield
        return
    from congeal.cluster import connected_to

    with connected_to(address):
        yield


@contextmanager
def report_failures(names: Sequence[str], reasons: Sequence[object], total: int) -> Iterator[None]:
    """Around the writing of results: name the inputs that failed, and set the exit status.

    If all of them failed, the block is not run, so that earlier results stay.
    """
    for name, reason in list(zip(names, reasons, strict=True))[:_FAILURES_NAMED]:
        typer.echo(f"Cannot read {name}: {reason}", err=True)
    if len(names) > _FAILURES_NAMED:
        typer.echo(f"... and {len(names) - _FAILURES_NAMED:,} more.", err=True)
    if len(names) == total:
        raise InputError("None of the inputs could be read.")
    yield
    if len(names):
        raise typer.Exit(EXIT_SOME_INPUTS_FAILED)


def point_to_report(folder: Path) -> None:
    """The last line of a command whose report is the place to start."""
    typer.echo(f"Wrote {folder / 'report.html'} and the results beside it.")


def point_to_review(folder: Path) -> None:
    """The last line of a command whose labels can be corrected."""
    typer.echo(f"To check and correct the labels, run: congeal review {folder}")


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    typer.echo(f"Warning: {message}", err=True)
