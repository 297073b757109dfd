"""Figures of means, covariances, principal components and canonical variates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from congeal.arrays import Array
from congeal.errors import InputError
from congeal.images import to_grey
from congeal.linear import CCA, PCA, Moments
from congeal.plot.panels import panel_grid, signed_colours

_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 25, 30, 35, 40)
_MOST_COVARIANCE_PIXELS = 64 * 64
_MOST_POINTS = 5000
_COLUMNS = 8
_BLUE, _ORANGE = "#2456c4", "#b26a00"


def class_means(images: Any, labels: Any, size: int = 16) -> Figure:
    """Each class's mean glyph, normalised by its bounding box, and below that by shear too.

    Grey shows where the glyphs of a class disagree.
    """
    from congeal.operators.bounding_box import normalise_by_box

    rows = [normalise_by_box(images, size, shear) for shear in (False, True)]
    classes, index = np.unique(labels, return_inverse=True)
    if len(index) != len(rows[0]):
        raise InputError(f"There are {len(rows[0])} images but {len(index)} labels.")
    figure = Figure(figsize=(0.85 * len(classes) + 0.4, 2.1), layout="constrained")
    grid = figure.subplots(2, len(classes), squeeze=False)
    for panels, glyphs, name in zip(grid, rows, ("box", "and shear"), strict=True):
        for number, axes in enumerate(panels):
            _draw(axes, glyphs[index == number].mean(axis=0), "gray_r")
        panels[0].set_ylabel(name, fontsize=9)
    for axes, label in zip(grid[0], classes, strict=True):
        axes.set_title(str(label), fontsize=9, parse_math=False)
    return figure


def eigenimages(pca: PCA, count: int = 16, image_shape: Sequence[int] | None = None) -> Figure:
    """The first components as images, red above 0 and blue below, with their shares of variance.

    `image_shape` is needed only if `pca` was fitted to flattened images.
    """
    images = pca.components_[:count].reshape(-1, *_shape(pca, image_shape))
    figure, panels = _panels(len(images), images.shape[1:])
    for number, (axes, image) in enumerate(zip(panels, images, strict=True)):
        _draw_signed(axes, to_grey(image))
        axes.set_title(f"{number + 1}: {pca.explained_variance_ratio_[number]:.1%}", fontsize=9)
    return figure


def reconstructions(pca: PCA, image: Array, counts: Sequence[int] = _COUNTS) -> Figure:
    """One image, (h, w), and the same rebuilt from each of `counts` components that `pca` has."""
    image = np.asarray(image)
    if image.ndim < 2 or image.size != pca.n_features_in_:
        raise InputError(f"Expected one image of {pca.n_features_in_} values, got {image.shape}.")
    counts = [count for count in counts if count <= pca.n_components_]
    scores = pca.components_ @ (image.ravel() - pca.mean_)
    rebuilt = [(pca.mean_ + scores[:k] @ pca.components_[:k]).reshape(image.shape) for k in counts]
    figure, panels = _panels(1 + len(counts), image.shape)
    low, span = float(image.min()), float(image.max()) - float(image.min())
    for axes, picture, title in zip(panels, [image, *rebuilt], ["original", *counts], strict=True):
        _draw(axes, np.clip((picture - low) / (span or 1), 0, 1), "gray")
        axes.set_title(str(title), fontsize=9)
    return figure


def pixel_covariance(images: Array) -> Figure:
    """The covariance of images (n, h, w): in natural order, and as a map at each pixel's place."""
    images = np.asarray(images)
    if images.ndim != 3 or np.prod(images.shape[1:]) > _MOST_COVARIANCE_PIXELS:
        raise InputError(f"Expected grey images of at most 64 x 64 pixels, got {images.shape}.")
    _, height, width = images.shape
    covariance = Moments().fit(images).covariance_
    maps = covariance.reshape(height, width, height, width).transpose(0, 2, 1, 3)
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    natural, arranged = figure.subplots(1, 2)
    _draw_signed(natural, covariance)
    natural.set_title("Natural order: pixels row by row", fontsize=10)
    _draw_signed(arranged, maps.reshape(height**2, width**2))
    arranged.set_title("Each pixel's map, at that pixel's place", fontsize=10)
    for count, line in ((height, arranged.axhline), (width, arranged.axvline)):
        for edge in range(count, count**2, count):
            line(edge - 0.5, color="0.75", linewidth=0.4)
    return figure


def spectrum(pca: PCA) -> Figure:
    """Each component's variance, and the share of the total that the first so many explain."""
    numbers = np.arange(1, pca.n_components_ + 1)
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    each, so_far = figure.subplots(1, 2)
    marker = "o" if len(numbers) <= 50 else ""
    positive = pca.explained_variance_ > 0
    each.semilogy(
        numbers[positive], pca.explained_variance_[positive], marker=marker, ms=3, c=_BLUE
    )
    each.set(xlabel="component", ylabel="variance")
    so_far.plot(numbers, pca.explained_variance_ratio_.cumsum(), marker=marker, ms=3, c=_ORANGE)
    so_far.set(xlabel="components kept", ylabel="variance explained", ylim=(0, 1.03))
    so_far.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (each, so_far):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.25)
    return figure


def component_scores(scores: Array) -> Figure:
    """The rows along the first two components, from scores (n, k) with k at least 2."""
    figure = Figure(figsize=(5.5, 4.2), layout="constrained")
    _scatter(figure.subplots(), scores[:, 0], scores[:, 1]).set(xlabel="PC1", ylabel="PC2")
    return figure


def canonical_variates(cca: CCA, X: Any, Y: Any, count: int = 3) -> Figure:
    """The two variates of each of the first pairs, against each other."""
    x, y = (np.asarray(variates).real for variates in cca.transform(X, Y))
    count = min(count, cca.n_components_)
    figure = Figure(figsize=(3.2 * count, 3.2), layout="constrained")
    for pair, axes in enumerate(figure.subplots(1, count, squeeze=False)[0]):
        _scatter(axes, x[:, pair], y[:, pair]).set(xlabel=f"X{pair + 1}", ylabel=f"Y{pair + 1}")
        axes.set_title(f"r = {cca.correlations_[pair]:.3f}", fontsize=10)
    return figure


def _shape(pca: PCA, given: Sequence[int] | None) -> tuple[int, ...]:
    shape = tuple(given or pca.image_shape_ or ())
    if len(shape) < 2 or np.prod(shape) != pca.n_features_in_:
        raise InputError(f"Give an image_shape that holds {pca.n_features_in_} values.")
    return shape


def _panels(count: int, shape: Sequence[int]) -> tuple[Figure, list[Any]]:
    height = 1.1 * np.clip(shape[0] / shape[1], 0.3, 3)
    return panel_grid(count, min(count, _COLUMNS), 1.15, height)


def _draw(axes: Any, image: Array, cmap: str, vmin: float = 0, vmax: float = 1) -> None:
    axes.imshow(image, cmap=cmap, vmin=vmin, vmax=vmax, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_color("0.75")


def _draw_signed(axes: Any, image: Array) -> None:
    _draw(axes, image, **signed_colours(image))


def _scatter(axes: Any, x: Array, y: Array) -> Any:
    shown = slice(None, None, 1 + len(x) // _MOST_POINTS)
    is_crowded = len(x) > 300
    axes.scatter(x[shown], y[shown], 5 if is_crowded else 16, _BLUE, alpha=0.5, linewidths=0)
    axes.grid(alpha=0.25)
    return axes
