"""Plot functions. Each takes a Matplotlib axis as `ax`, or makes a figure, and returns the axis."""

from citp_dask.evaluation.misses import plot_misses as misses
from citp_dask.views.curves import cmc, det, gallery_size, open_set, roc, scores
from citp_dask.views.studies import study_cmc, study_roc, sweep
from citp_dask.views.trees import code_image, filters, growth, joint_histogram, tree

__all__ = [
    "cmc",
    "code_image",
    "det",
    "filters",
    "gallery_size",
    "growth",
    "joint_histogram",
    "misses",
    "open_set",
    "roc",
    "scores",
    "study_cmc",
    "study_roc",
    "sweep",
    "tree",
]
