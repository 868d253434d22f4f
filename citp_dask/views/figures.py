"""Matplotlib figures for notebooks and for pages."""

import io
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure


def axis_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # it picks a GUI backend, which pages do not need

    return plt.subplots(figsize=size, layout="constrained")[1]


def as_png(draw: Callable[[Axes], object], size: tuple[float, float] = (5.6, 3.8)) -> bytes:
    """What ``draw`` puts on an axis of ``size`` inches, made without pyplot's global state."""
    figure, file = Figure(size, dpi=130, layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(file, format="png")
    return file.getvalue()


def literal(text: str) -> str:
    """Matplotlib would read what is between two dollar signs as a formula."""
    return text.replace("$", r"\$")
