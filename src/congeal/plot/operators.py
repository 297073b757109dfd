"""Figures of operators learned from pairs."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import cm, colormaps, colors
from matplotlib.figure import Figure

from congeal.arrays import Array
from congeal.operators.quadratic import centred_spectra
from congeal.operators.tuning import fourier_response
from congeal.plot.panels import panel_grid, signed_colours, thinned

if TYPE_CHECKING:
    from congeal.operators.pairs import PairOperators

_SHOWN = 8
_MOST_PIXELS_A_SIDE = 1000  # Twice what a panel has.
_FREQUENCIES = (-np.pi, np.pi, np.pi, -np.pi)


def operator_correlations(operators: "PairOperators", fresh: Array | None = None) -> Figure:
    """The canonical correlations, with those on `fresh` pairs (from `correlate`) if given."""
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes, numbers = figure.subplots(), np.arange(len(operators.correlations_)) + 1
    axes.bar(numbers, operators.correlations_, color="#b9cbe0", label="fitted pairs")
    if fresh is not None:
        axes.plot(numbers, fresh, "o", color="#1f4e79", label="fresh pairs", clip_on=False)
    axes.set(xlabel="operator", ylabel="correlation", xticks=numbers[:: len(numbers) // 21 + 1])
    axes.set_ylim(top=1)
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def fourier_responses(operators: "PairOperators") -> Figure:
    """Each leading quadratic operator's response to sine waves, over the frequency plane."""
    count = min(_SHOWN, len(operators.correlations_))
    figure, panels = panel_grid(count, 4, 2.1, 2.1)
    for index, axes in enumerate(panels):
        _signed(axes, fourier_response(operators, index), f"operator {index + 1}", _FREQUENCIES)
    return figure


def quadrature_spectra(operators: "PairOperators") -> Figure:
    """Spectra of the strongest adding and subtracting quadrature filter of two operators."""
    shown = []
    for index in range(min(2, len(operators.correlations_))):
        pairs = operators.quadrature_filters(index)
        spectra = np.abs(centred_spectra(pairs.filters, 64)).reshape(len(pairs.signs), 64, 64, -1)
        for sign, verb in ((1, "adds"), (-1, "subtracts")):
            strongest = spectra[pairs.signs == sign][:1].sum(axis=3)
            shown += [(spectrum, f"operator {index + 1} {verb}") for spectrum in strongest]
    figure, panels = panel_grid(len(shown), 4, 2.1, 2.1)
    for axes, (spectrum, title) in zip(panels, shown, strict=True):
        axes.imshow(spectrum, cmap="magma", vmin=0, extent=_FREQUENCIES)
        axes.plot(0, 0, "w+")
        axes.set_title(title, fontsize=10)
    return figure


def operator_filters(operators: "PairOperators") -> Figure:
    """The leading linear filters: of the first operator if it is quadratic, else one of each."""
    if operators.features == "identity":
        filters = operators.weights()[:_SHOWN]
        titles = [f"operator {index + 1}" for index in range(len(filters))]
    else:
        split = operators.filters(0)
        filters, titles = split.filters[:_SHOWN], [f"{w:+.2g}" for w in split.weights[:_SHOWN]]
    figure, panels = panel_grid(len(filters), _SHOWN, 1.1, 1.1)
    for axes, weights, title in zip(panels, filters, titles, strict=True):
        channels = np.moveaxis(np.atleast_3d(weights), 2, 0)
        _signed(axes, np.concatenate(channels), title)
    return figure


def operator_responses(responses: Array) -> Figure:
    """The first four responses (k, h, w) from `apply`."""
    figure, panels = panel_grid(min(4, len(responses)), 2, 4.2, 4.2 * _aspect(responses[0]))
    for index, axes in enumerate(panels):
        response = thinned(responses[index], _MOST_PIXELS_A_SIDE)
        response = response - np.median(response)
        limit = np.quantile(np.abs(response), 0.98) or 1
        _signed(axes, np.clip(response, -limit, limit), f"operator {index + 1}")
    return figure


def property_map(image: Array, value: Array, strength: Array, period: float | None) -> Figure:
    """A grey image beside the result of `measure_image`, dark where the evidence is weak."""
    image, value, strength = (thinned(v, _MOST_PIXELS_A_SIDE) for v in (image, value, strength))
    figure, (left, right) = panel_grid(2, 2, 4.4, 4.4 * _aspect(image))
    left.imshow(image, cmap="gray")
    if period is None:
        scale, palette = colors.Normalize(value.min(), value.max()), colormaps["turbo"]
    else:
        hues = np.column_stack([np.linspace(0, 1, 256), np.full(256, 0.85), np.ones(256)])
        scale, palette = colors.Normalize(0, period), colors.ListedColormap(colors.hsv_to_rgb(hues))
    weight = np.sqrt(np.clip(strength / max(np.quantile(strength, 0.9), 1e-30), 0, 1))
    right.imshow(palette(scale(value))[..., :3] * weight[..., None])
    figure.colorbar(cm.ScalarMappable(scale, palette), ax=right, shrink=0.8)
    return figure


def _aspect(image: Array) -> float:
    return float(np.clip(image.shape[0] / image.shape[1], 0.3, 1.5))


def _signed(axes: Any, values: Array, title: str, extent: tuple[float, ...] | None = None) -> None:
    axes.imshow(values, extent=extent, **signed_colours(values))
    axes.set_title(title, fontsize=10)
