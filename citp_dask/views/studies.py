"""Plots of a study. Each draws on `ax`, or on a new figure, and returns the axis.

A line is the mean over the splits, and its band or bar spans the lowest to the highest of them.
"""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from citp_dask.errors import InputError
from citp_dask.views.figures import axis_or_new, literal

_PERCENT = FuncFormatter(lambda value, _: f"{100 * value:g}%")
_LINES = ("-", "--", ":", "-.")  # one for each round of the ten colours


def study_roc(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Each configuration's verification rate against the false-accept rate."""
    lowest = min(max(1 / max(int(result.impostors.min()), 1), 1e-4), 0.1)
    ax = _curves(result.roc.sel(roc_far=slice(lowest, None)), "roc_far", ax)
    ax.set(xlabel="False-accept rate", ylabel="Verification rate")
    ax.xaxis.set_major_formatter(_PERCENT)
    return ax


def study_cmc(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Each configuration's identification rate against the number of candidates."""
    ax = _curves(result.cmc, "rank", ax)
    ax.set(xlabel="Rank", ylabel="Identification rate")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    return ax


def sweep(result: xr.Dataset, name: str = "", ax: Axes | None = None, far: float = 0.001) -> Axes:
    """The verification rate along the sweep `name`; without one, of what is in no sweep."""
    chosen = (result.family == name) if name else (result.parameter == "")
    if not chosen.any():
        raise InputError(f"The study has no {f'sweep {name}' if name else 'single configuration'}.")
    ax, rates = axis_or_new(ax), result.vr_at_far.sel(far=far, configuration=chosen)
    parameter = rates.parameter.values[0]
    labels = (rates.value if parameter else rates.configuration).values
    numbers = pd.to_numeric(labels, errors="coerce").astype(float)
    ordered = bool(parameter) and (np.diff(numbers) > 0).all() and len(numbers) > 1
    places = numbers if ordered else np.arange(len(labels))
    mean = rates.mean("split").values
    spans = np.abs([mean - rates.min("split").values, rates.max("split").values - mean])
    ax.errorbar(places, mean, spans, fmt="o-" if ordered else "o", capsize=3)
    if ordered and 0 < 10 * places[0] <= places[-1]:
        ax.set_xscale("log")
    ax.set_xticks(places, map(literal, labels))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.margins(x=0.05 if ordered else 0.25)
    ax.set(title=literal(name), xlabel=literal(parameter))
    ax.set_ylabel(f"Verification rate at {100 * far:g}% FAR")
    return _finish(ax)


def figures(result: xr.Dataset) -> dict[str, Figure]:
    """A study's figures by name, made without pyplot's global state."""
    made = {}
    for name, draw in (("roc", study_roc), ("cmc", study_cmc)):
        height = max(4.2, 0.19 * result.sizes["configuration"] + 1)
        made[name] = Figure((7.5, height), dpi=130, layout="constrained")
        draw(result, made[name].subplots())
    if (result.parameter != "").any():
        names = dict.fromkeys(result.family.where(result.parameter != "", "").values)
        columns = min(len(names), 2)
        rows = -(-len(names) // columns)
        made["sweeps"] = Figure((5 * columns, 3.6 * rows), dpi=130, layout="constrained")
        for place, name in enumerate(names, 1):
            sweep(result, name, made["sweeps"].add_subplot(rows, columns, place))
    for figure in made.values():
        figure.suptitle(literal(result.title) + " (synthetic faces)" * result.synthetic)
    return made


def _curves(rates: xr.DataArray, along: str, ax: Axes | None) -> Axes:
    ax, lines = axis_or_new(ax), []
    for number, curves in enumerate(rates.transpose("configuration", "split", along).values):
        style = _LINES[number // 10 % len(_LINES)]
        lines += ax.plot(rates[along], curves.mean(axis=0), style, color=f"C{number}")
        band = curves.min(axis=0), curves.max(axis=0)
        ax.fill_between(rates[along], *band, color=f"C{number}", alpha=0.15, linewidth=0)
    ax.set_xscale("log")
    names = map(literal, rates.configuration.values)
    ax.legend(lines, list(names), loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return _finish(ax)


def _finish(ax: Axes) -> Axes:
    ax.yaxis.set_major_formatter(_PERCENT)
    ax.set_ylim(top=min(ax.get_ylim()[1], 1.005))
    ax.grid(True, alpha=0.3)
    return ax
