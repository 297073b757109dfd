"""`congeal find`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from congeal.cli import options
from congeal.cli.console import report_failures, showing_progress, using_scheduler
from congeal.wording import counted


def find(
    examples: Annotated[
        Path,
        typer.Argument(
            exists=True,
            help="An image of the symbol; or, for symbols that compete, a folder with one "
            "subfolder or one file a class, or a CSV of file,label.",
        ),
    ],
    pages: options.Pages,
    output: options.OutputFolder = Path("congeal-find"),
    rotate: options.Rotate = False,
    mirror: options.Mirror = False,
    scales: Annotated[
        tuple[float, float],
        typer.Option(metavar="LEAST GREATEST", help="Sizes to try, relative to the example."),
    ] = (0.8, 1.25),
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The least score to report. [default: 0.96 to 0.99]"),
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find every occurrence of a symbol, even under crossing lines.

    Writes matches.csv, pages.csv and an overlay of each page.
    """
    from congeal.files import pages as files
    from congeal.files.run import refuse_writing_among
    from congeal.pages.search.finding import Finder
    from congeal.plot.pages import examine_pages

    refuse_writing_among(examples, output)
    inputs = files.input_pages(pages)
    finder = Finder(files.read_symbols(examples), rotate, mirror, scales, threshold)
    log = files.PageLog(output)
    with showing_progress(), using_scheduler(scheduler):
        for name, outcome in examine_pages(inputs, partial(finder.search, n_jobs=jobs), jobs):
            log.add(name, outcome)
    with report_failures(log.failed, log.reasons, len(inputs)):
        table = log.write(files.MATCHES_FILE)
        counts = table["label"].value_counts()
        kinds = ", ".join(f"{count:,} {label}" for label, count in counts.head(8).items())
        matches = counted(len(table), "match", "matches")
        typer.echo(f"{matches} on {log.summary}" + (f": {kinds}." if kinds else "."))
        if table.empty:
            typer.echo(
                "For other sizes, angles or worn print, see --scales, --rotate, --threshold."
            )
        typer.echo(f"Wrote {output / files.MATCHES_FILE} and {files.OVERLAYS}/")
