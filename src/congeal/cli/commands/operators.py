"""`congeal operators`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from congeal.cli import options
from congeal.cli.console import EXIT_SOME_INPUTS_FAILED, point_to_report, showing_progress
from congeal.errors import InputError

if TYPE_CHECKING:
    from congeal.arrays import Array
    from congeal.operators.pairs import PairOperators

_GENERATORS = ("orientation", "orientation-waves", "frequency", "disparity")


def operators(
    source: Annotated[
        str,
        typer.Argument(
            help=f"A generator ({', '.join(_GENERATORS)}), a saved operators.congeal, or the "
            "first of two folders."
        ),
    ],
    second: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="Partners of the first folder's images."),
    ] = None,
    apply: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="An image to run the operators over. For disparity, give it twice: left, right.",
        ),
    ] = None,
    output: options.OutputFolder = Path("congeal-operators"),
    features: Annotated[
        str, typer.Option(help="outer (the products of every two pixels) or identity (the pixels).")
    ] = "outer",
    size: Annotated[
        int | None, typer.Option(min=2, max=70, help="A patch's side. [default: 5; disparity 13]")
    ] = None,
    components: Annotated[
        int, typer.Option("--components", "-k", min=1, help="Operators to keep.")
    ] = 8,
    ridge: Annotated[
        float, typer.Option(min=0, max=1, help="Shrinkage, for when pairs are few.")
    ] = 0.0,
    pairs: Annotated[int, typer.Option(min=100, max=2_000_000, help="Pairs to generate.")] = 50_000,
    snr: Annotated[float, typer.Option(min=-40, help="Their signal over noise, in dB.")] = 12.0,
    jobs: options.Jobs = None,
) -> None:
    """Learn operators that measure what pairs of images share.

    Writes operators.congeal, report.html and, with --apply, responses.npz.
    """
    import numpy as np

    from congeal.files.model import save
    from congeal.files.output import refuse_overwriting, replacing
    from congeal.operators.pairs import PairOperators
    from congeal.plot.operators_report import write_operators_report

    refuse_overwriting([output / "responses.npz", output / "report.html"], apply or ())
    image = _read_channels(apply) if apply else None
    model, fresh = PairOperators(features, components, ridge, jobs), None
    problems: list[str] = []
    with showing_progress():
        if second is not None:
            fresh, problems = _learn_from_folders(model, Path(source), second, size)
        elif source in _GENERATORS:
            fresh = _learn_from_generator(model, source, pairs, size, snr)
        else:
            model = _load(Path(source)).set_params(n_jobs=jobs)

    maps = {} if image is None else {"responses": model.apply(image)}
    if maps and model.gauge_ is not None:
        maps["value"], maps["strength"] = model.measure_image(image)
    if fresh is not None:
        save(model, output / "operators.congeal")
    if maps:
        with replacing(output / "responses.npz") as temporary:
            np.savez(temporary, allow_pickle=False, **maps)
    write_operators_report(output / "report.html", model, fresh, image, maps)

    for problem in problems:
        typer.echo(f"Warning: {problem}", err=True)
    if fresh is not None:
        typer.echo(f"Correlations on fresh pairs: {' '.join(f'{c:.3f}' for c in fresh[:8])}")
    point_to_report(output)
    if problems:
        raise typer.Exit(EXIT_SOME_INPUTS_FAILED)


def _learn_from_generator(
    model: "PairOperators", name: str, count: int, size: int | None, snr: float
) -> "Array":
    from congeal.operators import patterns
    from congeal.operators.patch_maps import features_of

    generate = getattr(patterns, f"{name.partition('-')[0]}_pairs")
    settings: dict[str, Any] = {"snr": snr} | ({"size": size} if size else {})
    settings |= {"pattern": "waves"} if name == "orientation-waves" else {}
    # Refuse patches that are too large before making thousands of them.
    features_of(generate(1, **settings).a, str(model.features))
    examples, fresh = generate(count, **settings), generate(10_000, random_state=1, **settings)
    model.fit(examples.a, examples.b).calibrate(examples.a, examples.value, examples.period)
    return model.correlate(fresh.a, fresh.b)


def _learn_from_folders(
    model: "PairOperators", first: Path, second: Path, size: int | None
) -> tuple["Array", list[str]]:
    import numpy as np

    from congeal.files.pairs import read_pairs

    if not first.is_dir():
        raise InputError(f"{first} is not a folder.")
    a, b, problems = read_pairs(first, second, size)
    fresh = np.random.default_rng(0).permutation(len(a)) % 10 == 9
    if fresh.sum() < 3:
        raise InputError(f"Learning needs at least 30 pairs; got {len(a)}.")
    return model.fit(a[~fresh], b[~fresh]).correlate(a[fresh], b[fresh]), problems


def _load(path: Path) -> "PairOperators":
    from congeal.files.model import load
    from congeal.operators.pairs import PairOperators

    if not path.is_file():
        raise InputError(
            f"Expected two folders, a saved file or one of {', '.join(_GENERATORS)}; got {path}."
        )
    if not isinstance(model := load(path), PairOperators):
        raise InputError(f"{path} holds a {type(model).__name__}, not operators.")
    return model


def _read_channels(paths: list[Path]) -> "Array":
    import numpy as np

    from congeal.files.pairs import unit_grey
    from congeal.images import read_image

    images = [unit_grey(read_image(path)) for path in paths]
    if len({image.shape for image in images}) > 1:
        raise InputError("The images given to --apply must be of one size.")
    return np.dstack(images)
