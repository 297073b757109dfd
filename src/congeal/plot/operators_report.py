"""The report of `congeal operators`."""

from pathlib import Path

import numpy as np
import pandas as pd

from congeal.arrays import Array
from congeal.operators.pairs import PairOperators
from congeal.plot import operators as figures
from congeal.plot.report import Section, write_report


def write_operators_report(
    path: Path,
    operators: PairOperators,
    fresh: Array | None,
    image: Array | None,
    maps: dict[str, Array],
) -> None:
    """Describe operators, and what they made of an image.

    Parameters
    ----------
    fresh : their correlations on fresh pairs, if known.
    image, maps : an image (h, w, channels) or None, with its "responses" and, from calibrated
        operators, its "value" and "strength".
    """
    sections = []
    if image is not None and operators.gauge_ is not None:
        value, strength, period = maps["value"], maps["strength"], operators.gauge_.period
        figure = figures.property_map(image[..., 0], value, strength, period)
        text = "Colour gives the value, and brightness the strength of the evidence."
        sections.append(Section("The property in the image", text, figure))
    if image is not None:
        text = "Red is above the image's median response, and blue below."
        sections.append(Section("Responses", text, figures.operator_responses(maps["responses"])))
    sections.append(_correlations(operators, fresh))
    if operators.features == "outer":
        sections += _quadratic(operators)
    elif operators.features == "identity":
        sections.append(Section("Linear filters", figure=figures.operator_filters(operators)))
    shape = " x ".join(map(str, operators.patch_shapes_[0]))
    summary = f"Learned from {operators.n_pairs_:,} pairs of {shape} patches."
    write_report(path, "Operators from pairs", summary, sections)


def _correlations(operators: PairOperators, fresh: Array | None) -> Section:
    fitted = operators.correlations_
    table = pd.DataFrame({"operator": np.arange(len(fitted)) + 1, "fitted pairs": fitted.round(3)})
    if fresh is not None:
        table["fresh pairs"] = fresh.round(3)
    text = (
        "How well each operator agrees across a pair. One that falls to zero on fresh pairs has "
        "fitted only noise."
    )
    return Section("Correlations", text, figures.operator_correlations(operators, fresh), table)


def _quadratic(operators: PairOperators) -> list[Section]:
    filters = Section(
        "Linear filters",
        "The first operator adds the squares of these filters' outputs, with the weights shown.",
        figures.operator_filters(operators),
    )
    shape = operators.patch_shapes_[0]
    if len(shape) > 2 or min(shape) == 1:  # The frequency plane describes only a grey area.
        return [filters]
    return [
        filters,
        Section(
            "Response to sine waves",
            "Over the plane of frequencies, from -π to π radians a pixel.",
            figures.fourier_responses(operators),
        ),
        Section(
            "Quadrature filters",
            "An even and an odd filter together pass one side of the frequency plane, so their "
            "energy does not depend on phase.",
            figures.quadrature_spectra(operators),
        ),
    ]
