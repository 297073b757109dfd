"""`congeal stereo`."""

from pathlib import Path
from typing import Annotated

import typer

from congeal.cli.console import showing_progress
from congeal.cli.options import Jobs, OutputFolder


def stereo(
    left: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The left view.")],
    right: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The right view.")],
    output: OutputFolder = Path("congeal-stereo"),
    max_disparity: Annotated[
        int | None, typer.Option(help="The largest disparity, in pixels. [default: estimated]")
    ] = None,
    min_disparity: Annotated[
        int | None,
        typer.Option(help="The smallest. [default: 0 with --max-disparity, otherwise estimated]"),
    ] = None,
    layers: Annotated[
        int, typer.Option(help="The most surfaces at one pixel: 2 for glass or a reflection.")
    ] = 1,
    jobs: Jobs = None,
) -> None:
    """Measure disparity from a rectified stereo pair."""
    from congeal.files.output import refuse_overwriting
    from congeal.plot.stereo import output_paths, write_results
    from congeal.stereo import disparity

    refuse_overwriting(output_paths(output), [left, right])
    with showing_progress():
        depth = disparity(left, right, max_disparity, min_disparity, layers, n_jobs=jobs)
    summary = write_results(output, depth, f"Disparity of {left.name} and {right.name}")
    typer.echo(f"{summary}\nReport: {output / 'report.html'}")
