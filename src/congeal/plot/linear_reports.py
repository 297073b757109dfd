"""What `congeal pca` and `congeal cca` write: result tables, a report and a summary to print."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from congeal.arrays import Array
from congeal.files.columns import Measurements
from congeal.files.output import replacing, write_table
from congeal.files.stacks import PixelStack
from congeal.linear import CCA, PCA
from congeal.plot import linear
from congeal.plot.report import Section, write_report
from congeal.wording import counted

PCA_FILES = ("report.html", "scores.csv", "variance.csv", "loadings.csv", "components.npz")
CCA_FILES = ("report.html", "scores.csv", "correlations.csv", "weights.csv", "structure.csv")
_SHOWN_COMPONENTS, _SHOWN_COLUMNS, _PRINTED_ROWS = 8, 25, 10
_TEST_NOTES = {
    "held_out": "held_out is the correlation to expect on rows that were not fitted.",
    "p_value": "p_value tests that this pair and all after it are chance, for Gaussian rows.",
    "permutation_p": "permutation_p tests this pair and all after it by shuffling the rows.",
}


def write_table_pca(folder: Path, pca: PCA, table: Measurements, scales: Array | None) -> str:
    """Write the PCA of a table, whose columns were divided by `scales` if given; sum it up."""
    scores = pca.transform(table.values if scales is None else table.values / scales)
    loadings = _named("column", table.names, "PC", pca.components_.T)
    shown = _excerpt("Loadings", "Each component's weight on each column.", loadings)
    summary = f"{pca.n_samples_:,} rows of {counted(len(table.names), 'column')}"
    summary += "." if scales is None else ", standardised."
    summary += _left_out(table.labels)
    share = table.values.var(axis=0) if scales is None and len(table.names) > 2 else np.zeros(1)
    if share.max() > 0.9 * share.sum():
        summary += (
            f" Column {table.names[share.argmax()]!r} holds {share.max() / share.sum():.0%} of the "
            "variance; if the columns are in different units, pass --standardise."
        )
    scales = np.ones(len(table.names)) if scales is None else scales
    write_table(folder / "loadings.csv", loadings.assign(mean=pca.mean_ * scales, scale=scales))
    write_table(folder / "scores.csv", _beside(table.labels, _numbered("PC", scores)))
    return _finish_pca(folder, pca, scores, summary, [shown])


def write_image_pca(folder: Path, pca: PCA, stack: PixelStack, names: Sequence[str]) -> str:
    """Write the PCA of images; sum it up."""
    scores, shape = pca.transform(stack.images), stack.images.shape[1:]
    is_read = stack.problems == ""
    files = pd.DataFrame({"file": names})
    frame = files.join(_numbered("PC", scores).set_axis(files.index[is_read]))
    write_table(folder / "scores.csv", frame.assign(problem=stack.problems))
    with replacing(folder / "components.npz") as temporary:
        components = pca.components_.reshape(-1, *shape)
        np.savez(temporary, mean=pca.mean_.reshape(shape), components=components)
    summary = f"{pca.n_samples_:,} images of {shape[1]} x {shape[0]} pixels."
    sections = [
        Section("Eigenimages", "Red is above 0 and blue below.", linear.eigenimages(pca)),
        Section(
            "Reconstructions",
            "The first image, rebuilt from more and more components.",
            linear.reconstructions(pca, stack.images[0]),
        ),
    ]
    if not is_read.all():
        failed = files.assign(problem=stack.problems)[~is_read]
        summary += f" {len(failed):,} more could not be read; scores.csv says why."
        sections.append(Section("Unreadable", table=failed.head(_SHOWN_COLUMNS)))
    return _finish_pca(folder, pca, scores, summary, sections)


def write_cca(folder: Path, cca: CCA, x: Measurements, y: Measurements, tests: pd.DataFrame) -> str:
    """Write a CCA, with `tests` holding a row for each pair; sum it up."""
    x_variates, y_variates = cca.transform(x.values, y.values)
    scores = _beside(x.labels, _numbered("X", x_variates), _numbered("Y", y_variates))
    write_table(folder / "scores.csv", scores)
    write_table(folder / "correlations.csv", tests)
    notes = " ".join(note for column, note in _TEST_NOTES.items() if column in tests)
    sections = [
        Section("Correlations", notes, table=tests),
        Section("Variates", figure=linear.canonical_variates(cca, x.values, y.values)),
    ]
    for kind, meaning in (
        ("structure", "Each column's correlation with the variates of its own view."),
        ("weights", "Centred columns times these give variates of variance 1."),
    ):
        views = {
            name: _named("column", view.names, "pair ", getattr(cca, f"{name.lower()}_{kind}_"))
            for name, view in (("X", x), ("Y", y))
        }
        joined = pd.concat(views, names=["view", None]).reset_index(level=0)
        write_table(folder / f"{kind}.csv", joined)
        for name, frame in views.items():
            sections.append(_excerpt(f"{name} {kind}", meaning, frame))
    summary = f"{cca.n_samples_:,} rows. {_view('X', x, cca.x_rank_)} {_view('Y', y, cca.y_rank_)}"
    if any(cca.ridge_):
        summary += (
            f" Ridge {cca.ridge_[0]:.3g} on X and {cca.ridge_[1]:.3g} on Y: correlations on the "
            "fitted rows are too high, so judge by those held out."
        )
    else:
        summary += f" The pairs share {cca.mutual_information_:.3g} nats of information."
    write_report(folder / "report.html", "Canonical correlations", summary, sections)
    return _printed(summary, tests.drop(columns=["pillai", "hotelling_lawley"], errors="ignore"))


def _finish_pca(
    folder: Path, pca: PCA, scores: Array, summary: str, details: Sequence[Section]
) -> str:
    shares = pca.explained_variance_ratio_
    variance = pd.DataFrame(
        {
            "component": np.arange(1, len(shares) + 1),
            "variance": pca.explained_variance_,
            "share": shares,
            "cumulative": shares.cumsum(),
        }
    )
    write_table(folder / "variance.csv", variance)
    variance[["share", "cumulative"]] = variance[["share", "cumulative"]].map("{:.2%}".format)
    explain = counted(len(shares), "component explains", "components explain")
    summary += f" {explain} {shares.sum():.1%} of the variance."
    sections = [
        Section("Spectrum", "", linear.spectrum(pca), variance.head(_PRINTED_ROWS)),
        *details,
    ]
    if len(shares) > 1:
        sections.append(Section("Scores", figure=linear.component_scores(scores)))
    write_report(folder / "report.html", "Principal components", summary, sections)
    return _printed(summary, variance)


def _numbered(prefix: str, values: Array) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"{prefix}{k + 1}" for k in range(values.shape[1])])


def _named(heading: str, names: Sequence[str], prefix: str, values: Array) -> pd.DataFrame:
    return _beside(pd.DataFrame({heading: names}), _numbered(prefix, values))


def _beside(*frames: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([frame.reset_index(drop=True) for frame in frames], axis=1)


def _excerpt(heading: str, text: str, frame: pd.DataFrame) -> Section:
    """What fits a page: the first components, and the rows that weigh most in the first of them."""
    shown = frame.iloc[:, : 1 + _SHOWN_COMPONENTS]
    if len(frame) > _SHOWN_COLUMNS:
        shown = shown.loc[frame.iloc[:, 1].abs().nlargest(_SHOWN_COLUMNS).index]
        text += f" These {len(shown)} of {len(frame):,} weigh most in {frame.columns[1]}."
    if shown.shape != frame.shape:
        text += " The CSV file has the rest."
    return Section(heading, text, table=shown)


def _listed(names: Sequence[Any]) -> str:
    return ", ".join(name or "(unnamed)" for name in names[:6]) + (", ..." if names[6:] else "")


def _left_out(labels: pd.DataFrame) -> str:
    return f" Not analysed: {_listed(list(labels))}." if labels.shape[1] else ""


def _view(name: str, view: Measurements, rank: int) -> str:
    return f"{name}: {_listed(view.names)} (rank {rank} of {len(view.names)})."


def _printed(summary: str, table: pd.DataFrame) -> str:
    text = table.head(_PRINTED_ROWS).to_string(index=False, float_format="{:.4g}".format)
    return f"{summary}\n\n{text}\n" + ("...\n" if len(table) > _PRINTED_ROWS else "")
