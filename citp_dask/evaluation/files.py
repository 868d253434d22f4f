"""The files that an evaluation writes: its scores and its report."""

import csv
from itertools import repeat

import numpy as np
import xarray as xr

from citp_dask.inputs.tables import as_text
from citp_dask.matching.model import Model
from citp_dask.storage.outputs import open_output, write_page
from citp_dask.storage.stores import Location

_BOB_COLUMNS = ("probe_key", "probe_template_id", "probe_subject_id", "bio_ref_subject_id", "score")


def write_scores(result: xr.Dataset, location: Location) -> None:
    """One row per comparison, as bob.bio.base reads them; a failed comparison scores nan."""
    references = [as_text(name) for name in result.reference.values]
    probes = zip(result.probe.values, result.probe_subject.values, result.score.values, strict=True)
    with open_output(location, "utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(_BOB_COLUMNS)
        for number, (key, subject, scores) in enumerate(probes):
            labels = map(repeat, (as_text(key), number, as_text(subject)))
            writer.writerows(zip(*labels, references, scores.tolist(), strict=False))


def write_report(result: xr.Dataset, model: Model, codes: np.ndarray, location: Location) -> None:
    """One page. `codes` are the first tree's of some test pairs, (n_pairs, 2, height, width)."""
    from citp_dask.views.evaluation_page import evaluation_page  # Matplotlib is slow to import

    tree, radii = model.trees[0].to_dataset(), model.settings.patterns[0].rings
    write_page(location, evaluation_page(result, tree, radii, codes))
