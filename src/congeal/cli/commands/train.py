"""`congeal train`."""

from pathlib import Path
from typing import Annotated

import typer

from congeal.cli import options
from congeal.cli.console import report_failures, showing_progress
from congeal.errors import InputError, import_extra
from congeal.wording import counted


def train(
    examples: Annotated[
        Path,
        typer.Argument(
            exists=True,
            help="A folder with one subfolder or one file a class, or a CSV of file,label.",
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", dir_okay=False, help="The ONNX file to write.")
    ] = Path("congeal-network.onnx"),
    start: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A network to adapt, not the shipped one."),
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start from random weights instead.")
    ] = False,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Training steps. [default: 400; 5000 from scratch]")
    ] = None,
    jobs: options.Jobs = None,
) -> None:
    """Adapt the recogniser's network to your own labelled images.

    Writes an ONNX file, for --network. It trains on a GPU if there is one.
    """
    from congeal.files.examples import read_examples
    from congeal.files.output import refuse_overwriting, replacing
    from congeal.operators.learned import LearnedFeatures
    from congeal.parallel import worker_count
    from congeal.training import train_network

    if output.suffix.lower() != ".onnx":
        raise InputError(f"The network is an ONNX file, so its name must end in .onnx: {output}")
    refuse_overwriting([output], [start] if start else [])
    import_extra("torch", "train").set_num_threads(worker_count(jobs))
    images, labels = read_examples(examples)
    with replacing(output) as temporary, showing_progress():
        temporary.touch()  # Find out now, not after training, if the folder cannot be written.
        first = LearnedFeatures(start) if start else None
        result = train_network(images, labels, start=first, from_scratch=from_scratch, steps=steps)
        temporary.write_bytes(result.features.network)

    verdict = "No class has five images, so none was held out to measure the network."
    if result.held_out:
        verdict = (
            f"Accuracy from one example a class, on {counted(result.held_out, 'held-out image')}: "
            f"{result.accuracy_after:.1%} ({start or 'the shipped network'}: "
            f"{result.accuracy_before:.1%})."
        )
    failed = images.select(list(result.left_out)).names
    with report_failures(failed, list(result.left_out.values()), len(images)):
        typer.echo(f"{verdict}\nWrote {output}; give it to `congeal label` with --network.")
