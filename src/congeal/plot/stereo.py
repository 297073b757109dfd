"""Pictures of disparity and of adapted filters."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from congeal.arrays import Array
from congeal.plot.panels import thinned
from congeal.stereo import AdaptedFilters, Depth

_ABSENT = "0.85"
_MOST_SHOWN = 2000  # Pixels a side: more than a figure has.


def disparity_map(depth: Depth) -> Figure:
    """The layers in colour on one scale, nearest first. Grey marks where a layer is absent."""
    lowest, highest = np.nanquantile(_thinned(depth.disparity), (0.002, 0.998))
    # A flat scene must look flat, not as its noise magnified.
    room = max(0, 1 - (highest - lowest) / 2)
    return _maps(
        depth, depth.disparity, "turbo", lowest - room, highest + room, "Disparity (pixels)"
    )


def certainty_map(depth: Depth) -> Figure:
    """Each layer's certainty, nearest first. Grey marks what was not measured."""
    return _maps(
        depth, np.where(depth.valid, depth.certainty, np.nan), "viridis", 0, 1, "Certainty"
    )


def _thinned(layers: Array) -> Array:
    each = layers.reshape(-1, *layers.shape[-2:])
    return np.array([thinned(layer, _MOST_SHOWN) for layer in each])


def _maps(
    depth: Depth, values: Array, colours: str, lowest: float, highest: float, label: str
) -> Figure:
    height, width = values.shape[-2:]
    layers, disparities = _thinned(values), _thinned(depth.disparity)
    # In order of strength, two equal layers would swap places from patch to patch.
    layers = np.take_along_axis(layers, np.argsort(-disparities, axis=0), axis=0)
    columns = min(len(layers), 2)
    rows = -(-len(layers) // columns)
    panel = np.clip(7.8 / columns * height / width, 1.5, 8)
    figure = Figure(figsize=(9.5, rows * (panel + 0.5)), layout="compressed")
    for number, layer in enumerate(layers, 1):
        axes = figure.add_subplot(rows, columns, number)
        image = axes.imshow(
            layer,
            colormaps[colours].with_extremes(bad=_ABSENT),
            vmin=lowest,
            vmax=highest,
            extent=(-0.5, width - 0.5, height - 0.5, -0.5),
            interpolation="nearest",
        )
        if len(layers) > 1:
            axes.set_title(f"Surface {number} from the front")
    figure.colorbar(image, ax=figure.axes, label=label)
    return figure


def filter_pair(filters: AdaptedFilters) -> Figure:
    """The two adapted filters, their spectra, and the phase of their scalar product."""
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    (left, right), (spectra, phase) = figure.subplots(2, 2)
    x = np.arange(len(filters.left)) - len(filters.left) // 2
    size = 16 * len(x)
    for axes, taps, side, colour in (
        (left, filters.left, "Left", "C0"),
        (right, filters.right, "Right", "C1"),
    ):
        axes.plot(x, taps.real, colour, label="real")
        axes.plot(x, taps.imag, colour, linestyle="--", label="imaginary")
        axes.set(title=f"{side} filter", xlabel="Position (pixels)")
        axes.legend(frameon=False)
        response = np.abs(np.fft.fft(taps, size))[: size // 2]
        spectra.plot(np.linspace(0, np.pi, size // 2, endpoint=False), response, colour, label=side)
    spectra.set(title="Frequency response", xlabel="Radians a pixel")
    spectra.legend(frameon=False)
    found = filters.disparity
    trials = found + np.linspace(-6, 6, 600)
    product = filters.scalar_product(trials)
    phase.plot(trials, np.abs(product), "0.2", label="magnitude")
    phase.plot(trials, np.angle(product) / np.pi, "C2.", markersize=2, label="phase / π")
    phase.plot(found, 0, "ko")
    phase.set(title=f"Scalar product: zero phase at {found:.2f}", xlabel="Disparity (pixels)")
    phase.legend(frameon=False, loc="lower right")
    return figure
