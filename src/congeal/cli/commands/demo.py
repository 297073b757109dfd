"""`congeal demo`."""

import time
from pathlib import Path

import typer

from congeal.cli import options
from congeal.cli.console import point_to_report, point_to_review, showing_progress


def demo(output: options.OutputFolder = Path("congeal-demo"), jobs: options.Jobs = None) -> None:
    """Label 2,000 handwritten digits from ten examples.

    Writes labels.csv, report.html, and the digits and examples as arrays. The digits are from
    MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges.
    """
    import numpy as np

    from congeal.files.corrections import Corrections
    from congeal.files.examples import load_recognizer
    from congeal.files.labels import LABELS_FILE
    from congeal.files.output import replacing
    from congeal.files.run import Run, refuse_replacing_foreign
    from congeal.images import as_images
    from congeal.plot.labels import summary
    from congeal.review.labelled import LabelledImages
    from congeal.sample import load_digits

    refuse_replacing_foreign(output, [LABELS_FILE, "report.html"])
    digits, truth = load_digits()
    first, corrections = np.unique(truth, return_index=True)[1], Corrections.load(output)
    # As files, so that the results can be reviewed like any others.
    examples, images = output / "demo-examples.npz", output / "demo-digits.npy"
    with replacing(examples) as examples_file, replacing(images) as images_file:
        np.savez(examples_file, images=digits[first], labels=truth[first])
        np.save(images_file, digits)
    typer.echo(f"Labelling {len(digits):,} MNIST digits (LeCun, Cortes and Burges) from the first")
    typer.echo("example of each. The first run ever also compiles the kernels.")
    start = time.perf_counter()
    with showing_progress():
        model = load_recognizer(examples, jobs)
        results = LabelledImages.of(output, as_images(images), model, corrections)
        result = results.label(corrections)
    seconds = time.perf_counter() - start
    Run("label", [images], examples).save(output)
    results.write(result, corrections)
    results.draw(result, corrections)
    accuracy = np.delete(result.label == truth.astype(str), first).mean()
    typer.echo(summary(result))
    if corrections:
        typer.echo(corrections.summary)
    typer.echo(f"Accuracy: {accuracy:.1%} of the {len(digits) - len(first):,} that had no label.")
    typer.echo(f"Time: {seconds:.1f} s")
    point_to_report(output)
    point_to_review(output)
