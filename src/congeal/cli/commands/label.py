"""`congeal label`."""

from pathlib import Path

import typer

from congeal.cli import options
from congeal.cli.console import point_to_review, report_failures, showing_progress, using_scheduler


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

    Writes labels.csv and report.html. Corrections made in that folder by `congeal review` are kept.
    """
    from congeal.files.corrections import Corrections
    from congeal.files.examples import load_recognizer
    from congeal.files.labels import LABELS_FILE
    from congeal.files.output import refuse_overwriting
    from congeal.files.run import Run, refuse_replacing_foreign, refuse_writing_among
    from congeal.images import as_images
    from congeal.images.collection import WORKING_FILES
    from congeal.plot.labels import summary
    from congeal.review.labelled import LabelledImages

    collection, corrections = as_images(images), Corrections.load(output)
    refuse_overwriting([output / LABELS_FILE], [examples])
    refuse_writing_among(examples, output)
    refuse_replacing_foreign(output, [LABELS_FILE, "report.html"])
    output.mkdir(parents=True, exist_ok=True)
    with showing_progress():
        parameters = options.recognizer_parameters(network, rotate, mirror)
        model = load_recognizer(examples, jobs, **parameters)
        results = LabelledImages.of(output, collection, model, corrections)
        with using_scheduler(scheduler):
            result = results.label(corrections)
    failed = collection.select(result.status == "unreadable")
    with report_failures(failed.names, result.problem[result.status == "unreadable"], len(result)):
        (output / WORKING_FILES).mkdir(exist_ok=True)  # Marks what follows as ours.
        results.write(result, corrections)
        Run("label", images, examples, network, rotate, mirror).save(output)
        results.draw(result, corrections)
        typer.echo(summary(result))
        if corrections:
            typer.echo(corrections.summary)
        typer.echo(f"Wrote {output / LABELS_FILE} and {output / 'report.html'}")
        point_to_review(output)
