"""A model as arrays and attributes. docs/formats.md describes them."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

import numpy as np

from citp_dask.config import Settings, validated
from citp_dask.descriptors.kinds import KINDS, NAMES
from citp_dask.descriptors.own import response, restored
from citp_dask.descriptors.protocol import Descriptor, name_of
from citp_dask.descriptors.state import Arrays, from_json, to_json
from citp_dask.errors import InputError
from citp_dask.matching.calibration import Calibration
from citp_dask.matching.classifier import Classifier, Projection
from citp_dask.matching.fusion import Fusion
from citp_dask.matching.matcher import Matcher
from citp_dask.matching.migration import migrated
from citp_dask.matching.record import TrainingRecord
from citp_dask.storage.contents import Contents

VERSION = 2
# The identity covers each array's bytes but not their type, which is therefore fixed here.
TYPES = {
    "int8": ("projection_weights", "cohort"),
    "uint8": ("image_hashes", "fingerprints", "detector"),
    "int16": ("tree_weights",),
    "int32": ("parts", "tree_children", "tree_thresholds"),
    "int64": ("calibration_counts",),
    "float32": ("projection_mean", "projection_scale", "code_axes"),
    "float64": ("fusion", "calibration_scores", "calibration_raw", "tree_information"),
}


def version_of(contents: Contents) -> int:
    return contents.attributes.get("version", 1)


def identity_of(contents: Contents) -> str:
    """From version 2 on it covers only a digest of the names, so that they can be left out."""
    return (contents if version_of(contents) == 1 else without_names(contents)).digest()


def without_names(contents: Contents) -> Contents:
    return Contents(contents.arrays, contents.attributes | {"subjects": []})


def check_contents(contents: Contents, identity: str) -> None:
    """Raise a ValueError unless these are the contents that were given this identity."""
    if identity_of(contents) != identity:
        raise ValueError("it does not match its identity")
    names = contents.attributes.get("subjects")
    if names and _digest(names) != contents.attributes["subjects_digest"]:
        raise ValueError("its subjects' names have changed")
    types = {name: dtype for dtype, names in TYPES.items() for name in names}
    for name, members in contents.arrays.items():
        wanted = name.removeprefix("state_") if name.startswith("state_") else types.get(name)
        if wanted and members and members[0].dtype.name != wanted:
            raise ValueError(f"{name} is not {wanted}")


def pack_classifier(classifier: Classifier, calibration: Calibration) -> Contents:
    projections, fusion = classifier.projections, classifier.fusion
    arrays = {
        **{f"projection_{f}": [getattr(p, f) for p in projections] for f in Projection._fields},
        **{f"calibration_{field}": [array] for field, array in calibration._asdict().items()},
        "parts": [np.array(part, np.int32) for part in classifier.parts],
        "fusion": [fusion.weights],
        "cohort": [classifier.cohort],
    }
    attributes = {"groups": fusion.groups, "fuses_distances": fusion.of_distances}
    cohort = {"cohort_share": classifier.cohort_share, "hub_damping": classifier.hub_damping}
    return Contents(arrays, attributes | cohort)


def unpack_classifier(contents: Contents) -> tuple[Classifier, Calibration]:
    arrays, attributes = contents
    parts = [part.tolist() for part in arrays["parts"]]
    projections = list(map(Projection, *(arrays[f"projection_{f}"] for f in Projection._fields)))
    fusion = Fusion(attributes["groups"], arrays["fusion"][0], attributes["fuses_distances"])
    calibration = Calibration(*(arrays[f"calibration_{field}"][0] for field in Calibration._fields))
    cohort = arrays["cohort"][0], attributes["cohort_share"], attributes["hub_damping"]
    return Classifier(parts, projections, fusion, *cohort), calibration


def pack(
    matcher: Matcher, settings: Settings, record: TrainingRecord, detector: bytes | None
) -> Contents:
    arrays, attributes = pack_classifier(matcher.classifier, matcher.calibration)
    facts = asdict(record)
    hashes = bytes.fromhex("".join(sorted(facts.pop("image_hashes"))))
    arrays["image_hashes"] = [np.frombuffer(hashes, np.uint8).reshape(-1, 32)]
    arrays["fingerprints"] = [np.frombuffer(facts.pop("fingerprints"), np.uint8)]
    arrays["detector"] = [np.frombuffer(detector, np.uint8)] if detector else []
    attributes |= {
        "version": VERSION,
        "settings": settings.model_dump(mode="json"),
        "subjects": list(facts.pop("subjects")),
        "subjects_digest": _digest(record.subjects),
        "record": facts,
        "descriptors": [_pack_descriptor(each, arrays) for each in matcher.descriptors],
    }
    return Contents(arrays, attributes)


def unpack(contents: Contents, supplied: Any = ()) -> dict[str, Any]:
    """The arguments of `Model`. `supplied` are the user's own descriptors."""
    arrays, attributes = contents = migrated(contents) if version_of(contents) == 1 else contents
    try:
        settings = validated(Settings, attributes["settings"])
    except InputError as error:
        raise InputError(f"A later citp-dask wrote this model. Upgrade. {error}") from None
    classifier, calibration = unpack_classifier(contents)
    hashes = frozenset(row.tobytes().hex() for row in arrays["image_hashes"][0])
    subjects = tuple(attributes["subjects"])
    # A model of version 1 has none, and knows its training images by their hashes alone.
    prints = b"".join(array.tobytes() for array in arrays.get("fingerprints", []))
    return {
        "descriptors": [_unpack_descriptor(d, arrays, supplied) for d in attributes["descriptors"]],
        "classifier": classifier,
        "calibration": calibration,
        "settings": settings,
        "record": TrainingRecord(
            **attributes["record"], subjects=subjects, image_hashes=hashes, fingerprints=prints
        ),
        "detector": arrays["detector"][0].tobytes() if arrays["detector"] else None,
    }


def _pack_descriptor(descriptor: Descriptor, arrays: Arrays) -> dict[str, Any]:
    state = to_json(descriptor.pack(), arrays)
    if type(descriptor) in NAMES:
        return {"name": NAMES[type(descriptor)], "state": state}
    return {"name": name_of(descriptor), "state": state, "response": response(descriptor)}


def _unpack_descriptor(packed: dict[str, Any], arrays: Arrays, supplied: Any) -> Descriptor:
    name, state = packed["name"], from_json(packed["state"], arrays)
    if "response" in packed:
        return restored(name, state, packed["response"], supplied)
    if name not in KINDS:
        raise InputError(f"This model's descriptor {name} needs a later citp-dask. Upgrade.")
    return KINDS[name].unpack(state)


def _digest(names: Any) -> str:
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()
