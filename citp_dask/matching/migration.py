"""Models of format version 1, in the layout of today's. Only CITE could be stored then."""

import numpy as np

from citp_dask.config import MAIN, renamed
from citp_dask.descriptors.state import Arrays, to_json
from citp_dask.matching.calibration import Calibration, centre_and_spread
from citp_dask.matching.templates import unit_rows
from citp_dask.storage.contents import Contents

# Strangers' cosines spread this much more widely than those within the cohort, which the classifier
# was fitted on.
HELD_OUT_SPREAD = 1.6
COHORT_SAMPLE = 200


def migrated(old: Contents) -> Contents:
    arrays, record = dict(old.arrays), dict(old.attributes["record"])
    settings = renamed(old.attributes["settings"])
    settings["detection"] = 1
    forests = {name: arrays.pop(name) for name in old.arrays if name.startswith(("tree", "code"))}
    size, descriptors = len(forests["tree_children"]) // len(settings["patterns"]), []
    for i, pattern in enumerate(settings["patterns"]):
        state = {name: members[i * size :][:size] for name, members in forests.items()}
        state |= {"pattern": pattern, "settings": settings["descriptor"], "mean_faces": []}
        descriptors.append({"name": "cite", "state": to_json(state, arrays)})
    arrays["calibration_raw"] = [_raw_strangers(arrays)]
    attributes = {
        "settings": settings,
        "subjects": record.pop("subjects"),
        "record": record,
        "descriptors": descriptors,
        "groups": [MAIN] * len(arrays["parts"]),
        "fuses_distances": len(arrays["parts"]) > 1,
        "cohort_share": 1.0,
        "hub_damping": 0.0,
    }
    return Contents(arrays, attributes)


def _raw_strangers(arrays: Arrays) -> np.ndarray:
    """The centre and spread of strangers' cosines. Version 1 kept only their final scores."""
    cohort = unit_rows(arrays["cohort"][0][:COHORT_SAMPLE])
    if len(cohort):
        cosines = (cohort @ cohort.T)[np.triu_indices(len(cohort), 1)]
        return centre_and_spread(HELD_OUT_SPREAD * cosines)
    [scores], [counts] = arrays["calibration_scores"], arrays["calibration_counts"]
    cosines = 1 - scores**2 / 2 if len(arrays["parts"]) > 1 else scores  # from minus a distance
    return Calibration(cosines, counts, np.empty(0)).usual
