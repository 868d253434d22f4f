"""Ranking a gallery's people against sketches."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from citp_dask.gallery.filters.conditions import Doubt
from citp_dask.gallery.filters.selection import Filters
from citp_dask.gallery.log import log_searches
from citp_dask.gallery.recent import Since
from citp_dask.gallery.results import Candidate, Case, Coverage, Search
from citp_dask.gallery.sketches import Query
from citp_dask.gallery.store.tables import Revision, Table
from citp_dask.matching.model import Model

logger = logging.getLogger(__name__)

SCORES_AT_ONCE = 2**23


def search(
    revision: Revision,
    model: Model,
    queries: Sequence[Query],
    top: int,
    filters: Filters,
    case: Case,
    since: Since | None = None,
    unusable: Sequence[str] = (),
) -> list[Search]:
    """Every search of a gallery ends here, and so in its log. `unusable` are sketches' faults."""
    hidden, searched, doubts = filters.select(revision)
    recent = since.select(revision, hidden) if since else None
    hidden = recent.hidden if recent else hidden
    doubts += [Doubt(f"Not searched: {fault}") for fault in unusable]
    for doubt in doubts:
        logger.warning("%s", doubt)
    warnings = [doubt.text for doubt in doubts]
    warnings += dict.fromkeys(
        w for query in queries for one in query.values() for w in one.warnings
    )
    coverage = replace(
        coverage_of(revision, model, searched),
        filters=filters.texts + ([f"photos {since.text}"] if since else []),
        warnings=warnings,
        new=recent.new if recent else None,
    )

    searches, population = [], revision.population
    for query, scores in zip(queries, scan(revision.photos, model, queries), strict=True):
        usual = model.usual(np.array([probe.template for probe in query.values()]))
        worth = recent.worth_a_look(population, scores, top, usual) if recent else None
        rows, strangers, is_bound = population.rank(scores, top, usual, hidden, searched)
        far = strangers / max(searched, 1)
        shown = np.ones(len(rows), bool) if worth is None else np.isin(rows, worth)
        columns = (
            revision.photos.records(rows[shown]),
            *(figure[shown].tolist() for figure in (scores[rows], far, is_bound, strangers)),
            revision.photos.thumbnails(rows[shown]),
        )
        candidates = [Candidate(*values) for values in zip(*columns, strict=True)]
        candidates.sort(key=lambda candidate: (-candidate.score, candidate.record.subject))
        searches.append(Search(query, candidates, coverage, case))
    log_searches(revision.manifest.get("log"), searches)
    return searches


def coverage_of(revision: Revision, model: Model, searched: int) -> Coverage:
    return Coverage(
        searched=searched,
        filtered_out=revision.people[0] - searched,
        failed_to_enroll=revision.failed_people,
        filters=[],
        warnings=[],
        gallery=revision.store.url,
        gallery_id=revision.manifest["id"],
        gallery_revision=revision.manifest["revision"],
        model_identity=model.identity,
        synthetic_model=model.record.synthetic,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def scan(photos: Table, model: Model, queries: Sequence[Query]) -> Iterator[np.ndarray]:
    """For each query, float64 (photos,): the mean over its sketches. Queries share their scans."""
    step = max(SCORES_AT_ONCE // max(len(photos), 1), 1)
    for first in range(0, len(queries), step):
        block = queries[first : first + step]
        sketches = np.array([probe.template for query in block for probe in query.values()])
        scores, start = np.empty((len(sketches), len(photos))), 0
        score = model.scorer(sketches)
        for segment in photos.segments:
            scores[:, start : start + len(segment)] = score(segment.templates)
            start += len(segment)
        for own in np.split(scores, np.cumsum([len(query) for query in block[:-1]], dtype=int)):
            yield own[0] if len(own) == 1 else own.mean(axis=0)
