"""`congeal discover`."""

from pathlib import Path
from typing import Annotated

import typer

from congeal.cli import options
from congeal.cli.console import report_failures, showing_progress, using_scheduler
from congeal.errors import InputError
from congeal.wording import counted


def discover(
    images: Annotated[
        list[Path], typer.Argument(help="Images of one glyph each, or pages; files or folders.")
    ],
    output: options.OutputFolder = Path("congeal-discover"),
    groups: Annotated[
        int | None,
        typer.Option("--groups", "-k", min=1, help="How many groups to make. [default: choose]"),
    ] = None,
    pages: Annotated[
        bool | None,
        typer.Option(
            "--pages/--glyphs",
            help="Whether the images are pages to cut up, or glyphs. [default: look at a few]",
            show_default=False,
        ),
    ] = None,
    network: options.Network = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Group glyphs that have no labels, or the glyphs of some pages.

    Writes a folder for each group, groups.csv and report.html. Once the folders are renamed, by
    hand or by `congeal review`, the output is an EXAMPLES folder. A rerun keeps any you changed.
    """
    import pandas as pd

    from congeal.files import discovered
    from congeal.files.corrections import Corrections
    from congeal.files.groups import GROUPS_FILE
    from congeal.files.pages import TEXT_FILE, input_pages
    from congeal.files.run import Run, refuse_replacing_foreign
    from congeal.recognition import discovery
    from congeal.review.grouped import GroupedImages

    inputs = discovered.input_images(input_pages(images), output)
    corrections, parameters = Corrections.load(output), options.recognizer_parameters(network)
    with showing_progress(), using_scheduler(scheduler):
        is_pages = discovered.are_pages(inputs) if pages is None else pages
        written = [GROUPS_FILE, "report.html", *([TEXT_FILE] if is_pages else [])]
        refuse_replacing_foreign(output, written)
        cut = discovered.CutPages.of(inputs, jobs) if is_pages else None
        glyphs = cut.images() if cut else inputs
        found = discovery.discover(glyphs, groups, n_jobs=jobs, **parameters)
    is_broken = found.problem != ""
    failed = cut.failed if cut else inputs.select(is_broken).names
    with report_failures(failed, cut.reasons if cut else found.problem[is_broken], len(inputs)):
        if not (members := found.members()):
            raise InputError("No glyphs were found: the images are blank.")
        table = cut.table(found.group) if cut else pd.DataFrame({"file": inputs.names})
        table = table.assign(group=found.group, distance=found.distance, problem=found.problem)
        if cut:
            cut.save(output)
        discovered.save_means(output, found.means)
        Run("discover", images, network=network, columns=table.to_dict("list")).save(output)
        results = GroupedImages(output, glyphs, table, found.means, parameters, jobs)
        needs_matching = corrections.answers or corrections.pieces
        result = (
            results.label(corrections) if needs_matching else results.as_grouped(corrections)[0]
        )
        results.write(result, corrections)
        results.draw(result, corrections)

        grouped = counted(sum(map(len, members)), "glyph" if cut else "image")
        source = f" cut from {counted(len(cut.pages), 'page')}" if cut else ""
        typer.echo(f"{grouped}{source} in {counted(len(members), 'group')}.")
        if corrections:
            typer.echo(corrections.summary)
        if kept := len(results.folders.kept):
            typer.echo(f"Kept {counted(kept, 'folder')} that you named, edited or made.")
        typer.echo(f"Wrote {output / 'report.html'}, groups.csv and a folder for each group.")
        typer.echo(f"To name the groups, rename the folders or run: congeal review {output}")
