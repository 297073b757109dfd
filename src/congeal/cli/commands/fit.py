"""`congeal fit`."""

from pathlib import Path
from typing import Annotated

import typer

from congeal.cli import options
from congeal.cli.console import showing_progress
from congeal.wording import counted


def fit(
    examples: options.Examples,
    output: Annotated[
        Path, typer.Option("--output", "-o", dir_okay=False, help="The model file to write.")
    ] = Path("model.congeal"),
    rotate: options.Rotate = False,
    mirror: options.Mirror = False,
    network: options.Network = None,
    jobs: options.Jobs = None,
) -> None:
    """Save examples as one model file, accepted wherever EXAMPLES is."""
    from congeal.errors import InputError
    from congeal.files.examples import holds_examples, load_recognizer
    from congeal.files.model import save
    from congeal.files.output import refuse_overwriting

    refuse_overwriting([output], [examples])
    if holds_examples(output):
        raise InputError(
            f"{output} is a name for images or a table. Choose one like model.congeal."
        )
    with showing_progress():
        parameters = options.recognizer_parameters(network, rotate, mirror)
        model = load_recognizer(examples, jobs, **parameters)
    save(model.set_params(n_jobs=None), output)
    classes = counted(len(model.classes_), "class", "classes")
    typer.echo(f"Wrote {output}: {counted(len(model.examples_), 'example')} of {classes}.")
