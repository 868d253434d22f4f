"""An evaluation as one self-contained page."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from citp_dask.views import curves, trees
from citp_dask.views.evaluation import attributes, headline, misses, notices, tables
from citp_dask.views.figures import as_png
from citp_dask.views.html import render

_CURVES: dict[str, Callable[..., Axes]] = {
    "ROC curve": curves.roc,
    "DET curve": curves.det,
    "CMC curve": curves.cmc,
    "Identification against gallery size": curves.gallery_size,
    "Open-set identification": curves.open_set,
    "Score distributions": curves.scores,
}


def evaluation_page(
    result: xr.Dataset,
    tree: tuple[xr.Dataset, Sequence[int], np.ndarray] | None = None,
    pictures: Sequence[Sequence[bytes]] = (),
) -> str:
    """``pictures`` are JPEG files of each miss's sketch, mate and rival.

    ``tree`` is a tree, the radii of its rings, and its code images of some test pairs,
    (n_pairs, 2, height, width).
    """
    inside = {} if tree is None else _inside(*tree)
    return render(
        "evaluation.html",
        title="CITP evaluation" if "model" in result.attrs else "Evaluation of scores",
        headline=headline(result),
        notices=notices(result),
        tables=tables(result),
        curves={caption: as_png(partial(plot, result)) for caption, plot in _CURVES.items()},
        misses=list(zip_longest(misses(result).itertuples(), pictures)),
        inside={caption: as_png(draw) for caption, draw in inside.items()},
        attrs=attributes(result),
    )


def _inside(
    tree: xr.Dataset, radii: Sequence[int], codes: np.ndarray
) -> dict[str, Callable[[Axes], object]]:
    inside: dict[str, Callable[[Axes], object]] = {
        "The splits, coloured by the information that each added": partial(trees.tree, tree),
        "Mutual information on the training pairs, as the tree grew": partial(trees.growth, tree),
        "The filters of the first splits": partial(trees.filters, tree, radii=radii),
    }
    if len(codes):
        inside["Codes of a test photo (left) and its sketch"] = partial(
            trees.code_image, np.hstack(codes[0]), tree=tree
        )
        inside[f"Codes at the same pixel of {len(codes)} test pairs"] = partial(
            trees.joint_histogram, codes[:, 0], codes[:, 1], tree=tree
        )
    return inside
