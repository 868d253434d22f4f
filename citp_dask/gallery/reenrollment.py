"""Enrolling a gallery's source photos in another gallery."""

from citp_dask.cluster.job import Job
from citp_dask.gallery.enrollment import Earlier, Enroller
from citp_dask.gallery.removal import copy_removals
from citp_dask.gallery.results import Enrollment
from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.segments import Stamp
from citp_dask.gallery.store.tables import Revision, Revisions
from citp_dask.matching.model import Model


def reenroll(source: Revisions, target: Revisions, model: Model, job: Job) -> Enrollment:
    """The galleries must share their salt, so that the marks of removals hold in both."""
    records, earlier = source.read(_sources)
    source.read(lambda now: copy_removals(now, target))
    enroller = Enroller(target, model, job, "add", named_by_files=False, earlier=earlier)
    result = enroller.run([record.entry for record in records])
    source.read(lambda now: copy_removals(now, target))  # those made while it ran
    return result


def _sources(revision: Revision) -> tuple[list[Record], dict[tuple[str, str], Earlier]]:
    """Files that failed are tried again. Where one is enrolled too, that record counts."""
    failed, photos = (t.records(range(len(t))) for t in (revision.failed, revision.photos))
    stamps = [None] * len(failed) + list(map(Stamp._make, revision.photos.enrolled.tolist()))
    earlier = {
        (record.subject, record.image.path): Earlier(record.sha256, stamp)
        for record, stamp in zip(failed + photos, stamps, strict=True)
        if record.sha256
    }
    return failed + photos, earlier
