"""Models of format version 1, in the layout of today's. Only CITE could be stored then."""

from citp_dask.config import MAIN, renamed
from citp_dask.descriptors.state import to_json
from citp_dask.storage.contents import Contents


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
