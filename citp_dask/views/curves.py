"""Plots of an evaluation. Each draws on `ax`, or on a new figure, and returns the axis."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from scipy.special import ndtr, ndtri

from citp_dask.metrics.blocks import row_blocks
from citp_dask.views.figures import axis_or_new

_PERCENT = FuncFormatter(lambda value, _: f"{100 * value:g}%")
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.0f}")


def roc(result: xr.Dataset, ax: Axes | None = None, **style: Any) -> Axes:
    """Verification rate against false-accept rate. `style` goes to Matplotlib's `plot`."""
    ax = axis_or_new(ax)
    ax.step(*_corners(result), where="post", **style)
    ax.set(xscale="log", xlabel="False-accept rate", ylabel="Verification rate")
    ax.xaxis.set_major_formatter(_PERCENT)
    return _finish(ax, style)


def det(result: xr.Dataset, ax: Axes | None = None, **style: Any) -> Axes:
    """False rejects against false accepts, on axes where normal scores give a straight line."""
    ax = axis_or_new(ax)
    fars, rates = _corners(result)
    floor = min(1e-3, 0.5 / int(result.probes))  # where no false reject is drawn
    ax.step(fars, np.maximum(1 - rates, floor), where="post", **style)
    probit = (lambda p: ndtri(np.clip(p, 1e-9, 1 - 1e-9)), ndtr)
    ax.set_xscale("function", functions=probit)
    ax.set_yscale("function", functions=probit)
    ticks = [1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8]
    ax.set(xticks=ticks, yticks=ticks, xlim=(1e-4, 0.5), ylim=(0.8 * floor, 0.9))
    ax.set(xlabel="False-accept rate", ylabel="False-reject rate")
    ax.xaxis.set_major_formatter(_PERCENT)
    return _finish(ax, style)


def cmc(result: xr.Dataset, ax: Axes | None = None, **style: Any) -> Axes:
    """The share of probes whose subject is among the first candidates, against their number."""
    ax = axis_or_new(ax)
    ax.step(result["rank"], result.cmc, where="post", **style)
    ax.set(xscale="log", xlabel="Rank", ylabel="Identification rate")
    _label_counts(ax)
    return _finish(ax, style)


def open_set(result: xr.Dataset, ax: Axes | None = None, **style: Any) -> Axes:
    """Missed identifications against false ones, with a bar for each measured rate's interval."""
    ax, searches = axis_or_new(ax), max(int(result.non_mated_searches), 1)
    fpirs = result.fnir_fpir.values.clip(0.5 / searches)  # A log axis cannot show zero.
    [line] = ax.step(fpirs, result.fnir, where="post", **style)
    ends = result.fnir_at_fpir_interval.sel(fpir=result.fpir * searches >= 1)
    ax.vlines(ends.fpir, *ends.values.T, color=line.get_color(), alpha=0.35, linewidth=5)
    ax.set(xscale="log", xlabel="False-positive identification rate (FPIR)")
    ax.set_ylabel("False-negative identification rate (FNIR)")
    ax.xaxis.set_major_formatter(_PERCENT)
    ax.xaxis.set_minor_formatter(NullFormatter())
    return _finish(ax, style)


def gallery_size(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The expected rank-k rates against the number of people in the gallery."""
    ax = axis_or_new(ax)
    for k in result.k.values:
        ax.plot(result.gallery_size, result.rank_k_by_size.sel(k=k), ".-", label=f"Rank {k}")
    ax.set(xscale="log", xlabel="People in the gallery", ylabel="Identification rate")
    _label_counts(ax)
    ax.legend()
    return _finish(ax, {})


def scores(result: xr.Dataset, ax: Axes | None = None, bins: int = 50) -> Axes:
    """The distributions of genuine, impostor and distractor scores, each of area 1."""
    ax = axis_or_new(ax)
    extremes = [(values.min(), values.max()) for _, values in _score_parts(result)]
    edges = np.histogram_bin_edges(extremes, bins)
    counts = {label: np.zeros(bins, int) for label in ("Impostors", "Distractors", "Genuine")}
    for label, values in _score_parts(result):
        counts[label] += np.histogram(values, bins, range=(edges[0], edges[-1]))[0]
    for label, each in counts.items():
        if total := each.sum():
            density = each / total / np.diff(edges)
            ax.stairs(density, edges, fill=True, alpha=0.55, label=f"{label} ({total:,})")
    ax.set(xlabel="Score", ylabel="Density")
    if extremes:
        ax.legend()
    return ax


def _score_parts(result: xr.Dataset) -> Iterator[tuple[str, np.ndarray]]:
    """The finite scores of each kind, a few rows at a time."""
    matrix, is_impostor = result.score.values, result.is_impostor.values
    for rows in row_blocks(matrix):
        for label, values in (
            ("Impostors", matrix[rows][is_impostor[rows]]),
            ("Distractors", matrix[rows][:, result.is_distractor.values]),
            ("Genuine", result.genuine_score.values[rows]),
        ):
            if len(finite := values[np.isfinite(values)]):
                yield label, finite


def _corners(result: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The ROC curve, with its point at no false accept moved to where a log axis can show it."""
    return result.roc_far.values.clip(0.5 / max(int(result.impostors), 1)), result.roc.values


def _label_counts(ax: Axes) -> None:
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if 0.5 < low < high < 1000 else (1,)))
    ax.xaxis.set_major_formatter(_PLAIN)
    ax.xaxis.set_minor_formatter(NullFormatter())


def _finish(ax: Axes, style: dict[str, Any]) -> Axes:
    ax.yaxis.set_major_formatter(_PERCENT)
    ax.grid(True, alpha=0.3)
    if "label" in style:
        ax.legend()
    return ax
