"""`congeal stereo`."""

from pathlib import Path
from typing import Annotated

import typer

from congeal.cli import options
from congeal.cli.console import point_to_report, showing_progress


def stereo(
    left: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The left view.")],
    right: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The right view.")],
    output: options.OutputFolder = Path("congeal-stereo"),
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
    jobs: options.Jobs = None,
) -> None:
    """Measure disparity from a rectified stereo pair.

    Writes disparity.pfm, certainty.pfm, a picture of each, valid.png and report.html.
    """
    from congeal.files.output import refuse_overwriting
    from congeal.plot.stereo_report import output_paths, write_results
    from congeal.stereo import disparity

    refuse_overwriting(output_paths(output), [left, right])
    with showing_progress():
        depth = disparity(left, right, max_disparity, min_disparity, layers, n_jobs=jobs)
    typer.echo(write_results(output, depth, f"Disparity of {left.name} and {right.name}"))
    point_to_report(output)
