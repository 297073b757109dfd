"""`congeal demo`."""

import time
from pathlib import Path

import typer

from congeal.cli import options
from congeal.cli.console import showing_progress


def demo(output: options.OutputFolder = Path("congeal-demo"), jobs: options.Jobs = None) -> None:
    """Label 2,000 handwritten digits from ten examples.

    The digits are from MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges.
    """
    import numpy as np

    from congeal.files.labels import write_labels
    from congeal.images import as_images
    from congeal.plot.labels import summary, write_label_report
    from congeal.recognition import Recognizer
    from congeal.sample import load_digits

    digits, truth = load_digits()
    images, first = as_images(digits), np.unique(truth, return_index=True)[1]
    typer.echo(f"Labelling {len(digits):,} MNIST digits (LeCun, Cortes and Burges) from the first")
    typer.echo("example of each. The first run ever also compiles the kernels.")
    start = time.perf_counter()
    with showing_progress():
        model = Recognizer(n_jobs=jobs).fit(images.select(first), truth[first])
        result = model.label(images)
    seconds = time.perf_counter() - start
    write_labels(output, images, result, model.examples_.names)
    write_label_report(output / "report.html", images, result, model.examples_)
    accuracy = np.delete(result.label == truth, first).mean()
    typer.echo(summary(result))
    typer.echo(f"Accuracy: {accuracy:.1%} of the {len(digits) - len(first):,} that had no label.")
    typer.echo(f"Time: {seconds:.1f} s")
    typer.echo(f"Report: {output / 'report.html'}")
