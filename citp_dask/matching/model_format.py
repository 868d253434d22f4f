"""A model as arrays and attributes. docs/formats.md describes them."""

from dataclasses import asdict
from typing import Any

import numpy as np

from citp_dask.config import Settings
from citp_dask.descriptors.kinds import KINDS
from citp_dask.descriptors.state import from_json, to_json
from citp_dask.matching.calibration import Calibration
from citp_dask.matching.classifier import Classifier, Projection
from citp_dask.matching.fusion import Fusion
from citp_dask.matching.matcher import Matcher
from citp_dask.matching.migration import migrated
from citp_dask.matching.record import TrainingRecord
from citp_dask.storage.contents import Contents

VERSION = 2


def version_of(contents: Contents) -> int:
    return contents.attributes.get("version", 1)


def pack_classifier(classifier: Classifier, calibration: Calibration) -> Contents:
    projections, fusion = classifier.projections, classifier.fusion
    arrays = {
        **{f"projection_{f}": [getattr(p, f) for p in projections] for f in Projection._fields},
        **{f"calibration_{field}": [array] for field, array in calibration._asdict().items()},
        "parts": [np.array(part, np.int32) for part in classifier.parts],
        "fusion": [fusion.weights],
        "cohort": [classifier.cohort],
    }
    return Contents(arrays, {"groups": fusion.groups, "fuses_distances": fusion.of_distances})


def unpack_classifier(contents: Contents) -> tuple[Classifier, Calibration]:
    arrays, attributes = contents
    parts = [part.tolist() for part in arrays["parts"]]
    projections = list(map(Projection, *(arrays[f"projection_{f}"] for f in Projection._fields)))
    fusion = Fusion(attributes["groups"], arrays["fusion"][0], attributes["fuses_distances"])
    calibration = Calibration(*(arrays[f"calibration_{field}"][0] for field in Calibration._fields))
    return Classifier(parts, projections, fusion, *arrays["cohort"]), calibration


def pack(
    matcher: Matcher, settings: Settings, record: TrainingRecord, detector: bytes | None
) -> Contents:
    arrays, attributes = pack_classifier(matcher.classifier, matcher.calibration)
    facts, names = asdict(record), {kind: name for name, kind in KINDS.items()}
    hashes = bytes.fromhex("".join(sorted(facts.pop("image_hashes"))))
    arrays["image_hashes"] = [np.frombuffer(hashes, np.uint8).reshape(-1, 32)]
    arrays["detector"] = [np.frombuffer(detector, np.uint8)] if detector else []
    attributes |= {
        "version": VERSION,
        "settings": settings.model_dump(mode="json"),
        "subjects": facts.pop("subjects"),
        "record": facts,
        "descriptors": [
            {"name": names[type(each)], "state": to_json(each.pack(), arrays)}
            for each in matcher.descriptors
        ],
    }
    return Contents(arrays, attributes)


def unpack(contents: Contents) -> dict[str, Any]:
    """The arguments of `Model`."""
    arrays, attributes = contents = migrated(contents) if version_of(contents) == 1 else contents
    classifier, calibration = unpack_classifier(contents)
    hashes = frozenset(row.tobytes().hex() for row in arrays["image_hashes"][0])
    subjects = tuple(attributes["subjects"])
    return {
        "descriptors": [
            KINDS[each["name"]].unpack(from_json(each["state"], arrays))
            for each in attributes["descriptors"]
        ],
        "classifier": classifier,
        "calibration": calibration,
        "settings": Settings.model_validate(attributes["settings"]),
        "record": TrainingRecord(**attributes["record"], subjects=subjects, image_hashes=hashes),
        "detector": arrays["detector"][0].tobytes() if arrays["detector"] else None,
    }
