"""Pictures of disparity, and the files that `congeal stereo` writes."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

from congeal.arrays import Array
from congeal.files.output import replacing
from congeal.files.pfm import write_pfm
from congeal.plot.report import Section, write_report
from congeal.stereo import AdaptedFilters, Depth
from congeal.stereo.estimate import MAX_LAYERS

__all__ = ["certainty_map", "disparity_map", "filter_pair", "output_paths", "write_results"]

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


def _thinned(values: Array) -> Array:
    step = -(-max(values.shape) // _MOST_SHOWN)
    return values[..., ::step, ::step]


def _maps(
    depth: Depth, values: Array, colours: str, lowest: float, highest: float, label: str
) -> Figure:
    height, width = values.shape[-2:]
    layers, disparities = (
        _thinned(v.reshape(-1, height, width)) for v in (values, depth.disparity)
    )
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


def _layer_paths(folder: Path, layer: int) -> tuple[Path, Path]:
    suffix = f"-{layer + 1}" if layer else ""
    return folder / f"disparity{suffix}.pfm", folder / f"certainty{suffix}.pfm"


def output_paths(folder: Path) -> list[Path]:
    """Every file that `write_results` may replace or remove."""
    pictures = ("disparity.png", "certainty.png", "valid.png", "report.html")
    maps = [path for layer in range(MAX_LAYERS) for path in _layer_paths(folder, layer)]
    return maps + [folder / name for name in pictures]


def write_results(folder: Path, depth: Depth, title: str) -> str:
    """Write the maps, their pictures and a report. Returns a summary."""
    disparity, certainty, valid = (
        values.reshape(-1, *values.shape[-2:])
        for values in (depth.disparity, depth.certainty, depth.valid)
    )
    for layer in range(MAX_LAYERS):
        for path, values in zip(_layer_paths(folder, layer), (disparity, certainty), strict=True):
            if layer < len(values):
                write_pfm(path, values[layer])
            else:  # An earlier run's layer would pass for one of this scene's.
                path.unlink(missing_ok=True)
    with replacing(folder / "valid.png") as temporary:
        Image.fromarray(valid[0] * np.uint8(255)).save(temporary)
    figures = {"disparity": disparity_map(depth), "certainty": certainty_map(depth)}
    for name, figure in figures.items():
        with replacing(folder / f"{name}.png") as temporary:
            figure.savefig(temporary, dpi=130)

    summary = (
        f"Searched {valid.shape[2]} x {valid.shape[1]} pixels at disparities from "
        f"{depth.min_disparity} to {depth.max_disparity}. "
        f"{valid[0].mean():.1%} were measured and the rest filled in."
    )
    for number, present in enumerate(valid[1:], 2):
        summary += f" {present.mean():.1%} have a layer {number}."
    about_disparity = "How far each point of the left view moves leftwards in the right view. "
    about_disparity += "Larger is nearer."
    about_certainty = "Grey was not measured: hidden in the right view, ambiguous, or absent."
    sections = [
        Section("Disparity", about_disparity, figures["disparity"]),
        Section("Certainty", about_certainty, figures["certainty"]),
    ]
    write_report(folder / "report.html", title, summary, sections)
    return summary
