"""The picture of why an image got its label."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from congeal.arrays import Array
from congeal.recognition import Explanation


def explanation(result: Explanation) -> Figure:
    """Draw the answer and its runner-up: the warp over the image, its result, and what is left."""
    matches = [match for match in (result, result.runner_up) if match is not None]
    figure = Figure(figsize=(9, 2.9 * len(matches)), layout="constrained")
    for row, match in zip(
        figure.subfigures(len(matches), squeeze=False)[:, 0], matches, strict=True
    ):
        row.suptitle(
            f"{'Answer' if match is result else 'Runner-up'} “{match.label}”, "
            f"score {match.score:.2f}: descriptors {match.descriptor_cost:.3f}; "
            f"style {match.style_cost:.3f} + transform {match.transform_cost:.3f} "
            f"= {match.cost:.3f}",
            parse_math=False,
            fontsize=11,
        )
        image, aligned, example, overlay = row.subplots(1, 4)
        _show(image, match.image, "image, with the warp")
        _draw_warp(image, match.warp)
        _show(aligned, match.aligned, "image, aligned")
        turned = f", turned {np.degrees(match.angle):.0f}°" if match.angle else ""
        title = f"example {match.example}{turned}{', mirrored' * match.mirrored}"
        _show(example, match.example_image, title)
        both = np.dstack(
            [match.example_image, (match.aligned + match.example_image) / 2, match.aligned]
        )
        _show(overlay, both.clip(0, 1), "left over: image orange,\nexample blue")
    return figure


def _show(axes: Axes, ink: Array, title: str) -> None:
    axes.imshow(1 - ink, cmap="gray", vmin=0, vmax=1)
    axes.set(xticks=[], yticks=[], xlim=(-0.5, len(ink) - 0.5), ylim=(len(ink) - 0.5, -0.5))
    axes.set_xlabel(title, fontsize=9)


def _draw_warp(axes: Axes, warp: Array) -> None:
    y, x = np.indices(warp.shape[:2]) + warp.transpose(2, 0, 1)[::-1]
    axes.plot(x[:, 2::4], y[:, 2::4], x[2::4].T, y[2::4].T, color="tab:orange", linewidth=0.7)
