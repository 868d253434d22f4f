"""Measure a model on people that it has not seen."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from citp_dask.cluster.job import Job, Node
from citp_dask.cluster.preflight import preflight
from citp_dask.errors import ImageError
from citp_dask.evaluation.files import Outputs
from citp_dask.evaluation.misses import Pictures, with_miss_images
from citp_dask.evaluation.protocol import Prints, Protocol
from citp_dask.evaluation.scores import best_scores, encode, without_style
from citp_dask.evaluation.summary import FARS, check_protocol, summarize_scores
from citp_dask.inputs.batches import hash_files
from citp_dask.inputs.probes import Style, read_style
from citp_dask.inputs.records import Entry, listing
from citp_dask.inputs.tables import ColumnNames
from citp_dask.matching.model import Model, as_model
from citp_dask.metrics import schema
from citp_dask.storage.stores import Location

if TYPE_CHECKING:
    from distributed import Client

logger = logging.getLogger(__name__)

_PAIRS_SHOWN = 16


def evaluate(
    model: Model | Location,
    pairs: Any = None,
    *,
    gallery: Any = None,
    probes: Any = None,
    distractors: Any = None,
    style: Any = None,
    by: str | None = None,
    fars: Sequence[float] = FARS,
    subjects: str = "stem",
    landmarks: Any = None,
    columns: ColumnNames = None,
    scores: Location | None = None,
    report: Location | None = None,
    output: Location | None = None,
    allow_synthetic: bool = False,
    client: Client | None = None,
) -> xr.Dataset:
    """Search the photos with every sketch, and return the rates, curves and scores.

    An image with no usable face counts as a failure. Test images that the model was trained on
    are refused. docs/evaluation.md defines the measures and lists the Dataset's variables.

    Parameters
    ----------
    pairs
        A CSV file or data frame with subject, photo and sketch. Subjects may have several rows.
    gallery, probes
        Lists or folders of photos and of sketches, in place of that side of `pairs`.
    distractors
        Lists or folders of strangers' photos. They enter the ranks, not the verification rates.
    style
        Other sketches by the probes' artist or program, as for a `Probe`. They may include the
        probes: a probe's style leaves out its own subject's.
    by
        A metadata column to break the results down by.
    fars
        The false-accept rates at which to measure.
    columns
        A list's own headers, as in {"subject": "SID", "photo": "Image File"}.
    subjects, landmarks
        How subjects are named in the folders of `gallery` and `probes`; folders of landmark files.
    scores, report, output
        Where to write every comparison as a bob.bio CSV file, an HTML page, and the result as
        NetCDF.
    allow_synthetic
        Measure a model of the demo's faces on other images.
    client
        Without one: the current client, else local threads.
    """
    protocol = Protocol.read(pairs, gallery, probes, distractors, subjects, landmarks, columns)
    model = as_model(model).accepting(allow_synthetic)
    outputs = Outputs(scores, report, output)
    return run_protocol(model, protocol, by, fars, outputs, client, read_style(style, columns))


def run_protocol(
    model: Model,
    protocol: Protocol,
    by: str | None,
    fars: Sequence[float],
    outputs: Outputs,
    client: Client | None,
    style: Style | None = None,
) -> xr.Dataset:
    """`evaluate`, once the lists are read."""
    check_protocol(_subjects(protocol.probes), _people(protocol.gallery), fars)
    paths = protocol.paths() + (style.paths if style else [])
    outputs.check(protocol.sources + paths + ([style.source] if style and style.source else []))
    groups = None if by is None else protocol.groups(by)
    with Job(client) as job:
        preflight(job, paths)
        tested = protocol.test_paths()
        hashes = dict(zip(tested, hash_files(job, tested), strict=True))
        protocol.check_files(model, hashes)
        node = job.constant("model", model)
        result, pictures = _measure(job, node, model, protocol, style, groups, fars)
        contents = [str(hashes[entry.image.path]) for entry in protocol.probes]
        result = result.assign_coords(schema.dataset(probe_sha256=schema.text(contents)).coords)
        if by is not None:
            result.attrs["by"] = by
        if style:
            result.attrs["style"] = style.source or f"{len(style.examples)} sketches"
        tree = None
        if outputs.report is not None and model.trees:
            shown = _usable_pairs(protocol, json.loads(result.failures))[:_PAIRS_SHOWN]
            [codes] = job.compute([job.task("encode-examples", _first_tree_codes, node, shown)])
            tree = model.trees[0].to_dataset(), model.settings.patterns[0].rings, codes
    outputs.write(result, tree=tree, pictures=pictures)
    return result


def _measure(
    job: Job,
    node: Node,
    model: Model,
    protocol: Protocol,
    style: Style | None,
    groups: list[str] | None,
    fars: Sequence[float],
) -> tuple[xr.Dataset, Pictures]:
    prints: Prints = {}

    def templates(entries: list[Entry], side: str) -> list[np.ndarray | ImageError]:
        found, more = encode(job, node, [entry.image for entry in entries], side)
        prints.update(more)
        return found

    sketches = templates(protocol.probes, "sketch")
    if style:
        sketches = without_style(job, node, style, protocol.probes, sketches, prints)
    photos = templates(protocol.gallery, "photo")
    protocol.check_unseen(model, prints)
    others = templates(protocol.distractors, "photo")
    failures = _failures(protocol.probes + protocol.gallery, sketches + photos, "Test images")
    skipped = _failures(protocol.distractors, others, "Distractors")

    # A test subject with no usable photo keeps a column, and is missed. A stranger does not.
    usable = protocol.true_strangers(model, prints)
    strangers, others = list(compress(protocol.distractors, usable)), list(compress(others, usable))
    columns, _ = pd.factorize(np.array(_subjects(protocol.gallery + strangers), object))
    result = summarize_scores(
        best_scores(job, node, sketches, photos + others, columns),
        _subjects(protocol.probes),
        _people(protocol.gallery),
        distractors=_people(strangers),
        probes=[entry.image.path for entry in protocol.probes],
        groups=groups,
        fars=fars,
        stated_far=lambda values: model.far(values)[0],
    )
    # NetCDF stores only text and numbers as attributes.
    result = result.assign_attrs(
        model=model.identity,
        preset=model.settings.preset,
        synthetic=int(model.record.synthetic),
        failures=json.dumps(failures),
        skipped_distractors=json.dumps(skipped),
    )
    probes = list(zip(protocol.probes, sketches, strict=True))
    references = list(zip(protocol.gallery + strangers, photos + others, strict=True))
    return with_miss_images(job, node, result, probes, references)


def _failures(entries: list[Entry], templates: list[Any], kind: str) -> dict[str, str]:
    causes = {
        entry.image.path: str(template)
        for entry, template in zip(entries, templates, strict=True)
        if isinstance(template, ImageError)
    }
    if causes:
        logger.warning("%s that failed: %d.\n%s", kind, len(causes), listing([*causes.values()], 5))
    return causes


def _usable_pairs(protocol: Protocol, failures: dict[str, str]) -> list[tuple[Entry, Entry]]:
    photos = {e.subject: e for e in protocol.gallery if e.image.path not in failures}
    sketches = [e for e in protocol.probes if e.image.path not in failures]
    return [(photos[e.subject], e) for e in sketches if e.subject in photos]


def _first_tree_codes(model: Model, pairs: list[tuple[Entry, Entry]]) -> np.ndarray:
    """Code images, (n_pairs, 2, height, width): the photo's, then the sketch's."""

    def codes(entry: Entry, side: str) -> np.ndarray:
        return model.codes(model.face(entry.image), side)[0]

    return np.array([[codes(photo, "photo"), codes(sketch, "sketch")] for photo, sketch in pairs])


def _subjects(entries: list[Entry]) -> list[str]:
    return [entry.subject for entry in entries]


def _people(entries: list[Entry]) -> list[str]:
    return list(dict.fromkeys(_subjects(entries)))
