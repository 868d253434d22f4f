"""The worst misses as one picture."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from PIL import Image

from citp_dask.views.figures import axis_or_new, literal

# A cell is one unit wide. Its face leaves room at the sides, and for two lines of text below.
_WIDTH, _HEIGHT, _ROW = 0.94, 1.175, 1.52
_NAME_LENGTH = 14


def draw_misses(misses: pd.DataFrame, pictures: Sequence[Sequence[bytes]], ax: Axes | None) -> Axes:
    """A column for each miss, from JPEG files of its sketch, its mate and its rival."""
    ax = axis_or_new(ax, (0.5 + 1.2 * max(len(pictures), 2), 1.2 * 3 * _ROW))
    if not pictures:
        ax.text(0.5, 0.5, "No sketch was beaten.", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    for x, (miss, files) in enumerate(zip(misses.itertuples(), pictures, strict=True)):
        captions = (
            _short(miss.probe_subject),
            f"rank {miss.probe_rank:,.0f}\nscore {miss.genuine_score:.3g}",
            f"{_short(miss.rival)}\nscore {miss.rival_score:.3g}",
        )
        for top, file, caption in zip(_ROW * np.arange(3), files, captions, strict=True):
            box = x - _WIDTH / 2, x + _WIDTH / 2, top + _HEIGHT, top
            ax.imshow(Image.open(io.BytesIO(file)).convert("RGB"), extent=box)
            ax.text(x, top + _HEIGHT + 0.04, caption, ha="center", va="top", fontsize="small")
    ax.set(xlim=(-0.5, len(pictures) - 0.5), ylim=(3 * _ROW, 0), xticks=[], frame_on=False)
    labels = ["The sketch", "Its mate", "The first photo"]
    ax.set_yticks(_ROW * np.arange(3) + _HEIGHT / 2, labels, rotation=90, va="center")
    ax.tick_params(left=False)
    return ax


def _short(name: str) -> str:
    """The end of a name tells people apart better than its start."""
    name = " ".join(name.split())
    return literal(name if len(name) <= _NAME_LENGTH else "…" + name[1 - _NAME_LENGTH :])
