"""`congeal label`."""

from pathlib import Path

import typer

from congeal.cli import options
from congeal.cli.console import report_failures, showing_progress, using_scheduler


def label(
    examples: options.Examples,
    images: options.Images,
    output: options.OutputFolder = Path("congeal-label"),
    rotate: options.Rotate = False,
    mirror: options.Mirror = False,
    network: options.Network = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Label a collection from one example of each symbol.

    Writes labels.csv and report.html.
    """
    from congeal.files.examples import load_recognizer
    from congeal.files.labels import write_labels
    from congeal.images import as_images
    from congeal.plot.labels import summary, write_label_report

    collection = as_images(images)
    output.mkdir(parents=True, exist_ok=True)
    with showing_progress():
        parameters = options.recognizer_parameters(network, rotate, mirror)
        model = load_recognizer(examples, jobs, **parameters)
        with using_scheduler(scheduler):
            result = model.label(collection)
    failed = collection.select(result.status == "unreadable")
    with report_failures(failed.names, result.problem[result.status == "unreadable"], len(result)):
        write_labels(output, collection, result, model.examples_.names)
        write_label_report(output / "report.html", collection, result, model.examples_)
        typer.echo(summary(result))
        typer.echo(f"Wrote {output / 'labels.csv'} and {output / 'report.html'}")
