"""`congeal read`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import typer

from congeal.cli import options
from congeal.cli.console import point_to_review, report_failures, showing_progress, using_scheduler
from congeal.wording import counted


def read(
    examples: options.Examples,
    pages: options.Pages,
    output: options.OutputFolder = Path("congeal-read"),
    network: options.Network = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Read pages from one example of each symbol.

    Writes text.txt, glyphs.csv, glyphs.npz, pages.csv and an overlay of each page. Corrections
    made in that folder by `congeal review` are kept.
    """
    from congeal import pages as library
    from congeal.files import pages as files
    from congeal.files.corrections import Corrections
    from congeal.files.examples import load_recognizer
    from congeal.files.glyphs import read_glyphs, writing_glyphs
    from congeal.files.output import refuse_overwriting
    from congeal.files.run import Run, refuse_replacing_foreign, refuse_writing_among
    from congeal.images.collection import WORKING_FILES
    from congeal.plot.pages import examine_pages
    from congeal.review.read_pages import ReadPages

    written = [files.TEXT_FILE, files.GLYPHS_FILE, files.CROPS_FILE, files.PAGES_FILE]
    refuse_writing_among(examples, output)
    refuse_overwriting([output / name for name in written], [examples])
    refuse_replacing_foreign(output, written)
    inputs, corrections = files.input_pages(pages), Corrections.load(output)
    model = load_recognizer(examples, jobs, **options.recognizer_parameters(network))
    log = files.PageLog(output)
    with ExitStack() as crops_file:
        add_crops = crops_file.enter_context(writing_glyphs(output / files.CROPS_FILE))
        with showing_progress(), using_scheduler(scheduler):
            for name, outcome in examine_pages(inputs, partial(library.read, model=model), jobs):
                log.add(name, outcome)
                if not outcome.problem:
                    add_crops(outcome.found.glyphs)
        with report_failures(log.failed, log.reasons, len(inputs)):
            (output / WORKING_FILES).mkdir(exist_ok=True)  # Marks what follows as ours.
            table = log.write(files.GLYPHS_FILE)
            files.write_text_of(output, table)
            crops_file.close()
            Run("read", pages, examples, network, columns=table.to_dict("list")).save(output)
            if corrections and len(table):
                crops = read_glyphs(output / files.CROPS_FILE)
                results = ReadPages(output, crops, table, model, corrections)
                with showing_progress():
                    result = results.label(corrections)
                    results.write(result, corrections)
                    results.draw(result, corrections)
                table = results.current_table(result)
                typer.echo(corrections.summary)
            counts = table["status"].value_counts()
            kinds = ", ".join(f"{count:,} {status}" for status, count in counts.items())
            found = f"{counted(len(table), 'glyph')} on {log.summary}"
            typer.echo(f"{found}: {kinds}." if kinds else f"{found}.")
            typer.echo(
                f"Wrote {output / files.TEXT_FILE}, {files.GLYPHS_FILE} and {files.OVERLAYS}/"
            )
            point_to_review(output)
