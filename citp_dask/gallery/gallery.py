"""The gallery as users meet it.

Dask, pandas and the page templates are imported by the methods that need them, since the time that
`citp search` takes is mostly start-up.
"""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from citp_dask.errors import InputError
from citp_dask.gallery import removal
from citp_dask.gallery.filters.ages import Age
from citp_dask.gallery.filters.conditions import Where
from citp_dask.gallery.filters.dates import DateOrder
from citp_dask.gallery.filters.selection import Filters
from citp_dask.gallery.identity import SameName
from citp_dask.gallery.results import Enrollment, Search
from citp_dask.gallery.search import Sketch, search, sketch_refs
from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.tables import Revision, Revisions, Table
from citp_dask.gallery.store.transactions import TABLES, Manifest, Store
from citp_dask.inputs.records import Entry
from citp_dask.matching.model import Model, all_encoded, as_model
from citp_dask.storage.outputs import check_outputs, write_page
from citp_dask.storage.stores import Location, open_group

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

    from citp_dask.gallery.frames import SearchResult
    from citp_dask.gallery.sources import Listing
    from citp_dask.inputs.tables import ColumnNames


class Gallery:
    """Enrolled photos in a Zarr store, with the model that encoded them.

    Every call works on the store's newest revision, so an open gallery sees what others write.
    """

    def __init__(self, location: Location) -> None:
        self._store = Store(location)
        self._revisions = Revisions(self._store)
        self._model: Model | None = None

    @classmethod
    def open(cls, location: Location) -> Self:
        gallery = cls(location)
        gallery._store.manifest()
        return gallery

    @classmethod
    def create(cls, location: Location, model: Model | Location, exist_ok: bool = False) -> Self:
        """An empty gallery or, with `exist_ok`, the one that is there if it has this model."""
        return cls._create(location, as_model(model), exist_ok, secrets.token_hex(16))

    @classmethod
    def _create(cls, location: Location, model: Model, exist_ok: bool, salt: str) -> Self:
        gallery = cls(location)
        store = gallery._store

        def fill(base: Manifest) -> Manifest:
            part = store.new_part(base)
            model.write(open_group(store.part(part), "w-"))
            return {
                "id": secrets.token_hex(8),
                "created": datetime.now(UTC).isoformat(timespec="seconds"),
                "salt": salt,
                "model": part,
                "model_identity": model.identity,
                "preset": model.settings.preset,
            } | {table: [] for table in TABLES}

        created = store.create(fill)
        if store.manifest()["model_identity"] != model.identity:
            raise InputError(
                f"{location} was enrolled with another model, and templates of two models cannot "
                f"be compared. Use that model, or: citp reenroll {location} MODEL -o NEW_GALLERY"
            )
        if not (created or exist_ok):
            raise InputError(f"There is a gallery at {location} already. Use Gallery.open.")
        gallery._model = model
        return gallery

    @property
    def url(self) -> str:
        return self._store.url

    @property
    def model(self) -> Model:
        return self._model_of(self._store.manifest())

    def enroll(
        self,
        photos: Location | Sequence[Location] | Sequence[Entry] | pd.DataFrame | Listing,
        *,
        subjects: str = "stem",
        columns: ColumnNames = None,
        landmarks: Location | Sequence[Location] | None = None,
        same_name: SameName | None = None,
        allow_synthetic: bool = False,
        client: Client | None = None,
    ) -> Enrollment:
        """Enrol image files, folders or lists. Bad files are listed in the result.

        `subjects` names the subjects of files and folders: "stem", "same-stem", "folder", "path" or
        a regular expression. `same_name` says what to do with a new photo under a name that is
        enrolled from elsewhere: "add" it to that subject, or "replace" their earlier photos.
        `columns` gives a list's own headers, as in `{"subject": "SID", "photo": "Image File"}`.
        """
        from citp_dask.cluster.job import Job
        from citp_dask.gallery.enrollment import Enroller
        from citp_dask.gallery.sources import read_sources

        if same_name not in (None, "add", "replace"):
            raise InputError(f'same_name is "add" or "replace", not {same_name!r}.')
        listing = read_sources(photos, subjects, landmarks, columns)
        with Job(client) as job:
            model, options = (
                self.model.accepting(allow_synthetic),
                (same_name, listing.named_by_files),
            )
            return Enroller(self._revisions, model, job, *options).run(listing.entries)

    def reenroll(
        self,
        location: Location,
        model: Model | Location,
        *,
        allow_synthetic: bool = False,
        client: Client | None = None,
    ) -> Enrollment:
        """Enrol the source photos with another model, in a new gallery at `location`.

        Subjects, landmarks, metadata and removals carry over. Called again, it resumes.
        """
        from citp_dask.gallery.sources import Listing

        salt = self._store.manifest()["salt"]
        store = Store(location)
        if store.url == self.url or (store.exists() and store.manifest()["salt"] != salt):
            raise InputError(f"{location} is in use. Give the new gallery a new name.")
        target = self._create(location, as_model(model).accepting(allow_synthetic), True, salt)
        records = self._revisions.read(lambda now: _records(now.failed) + _records(now.photos))
        listing = Listing([record.entry for record in records], named_by_files=False)
        self._copy_removals(target)
        result = target.enroll(listing, same_name="add", client=client)
        self._copy_removals(target)  # those made while it ran
        return result

    def remove(self, *subjects: str) -> int:
        """Erase people and keep them out of later enrolments. Returns the number of photos."""
        return removal.remove(self._revisions, subjects)

    def restore(self, *subjects: str) -> None:
        """Let removed people be enrolled again."""
        removal.restore(self._revisions, subjects)

    def search(
        self,
        sketches: Sketch | Sequence[Sketch],
        top: int = 10,
        *,
        where: Where = None,
        photo_where: Where = None,
        age: Age | None = None,
        date_order: DateOrder | None = None,
        together: bool = False,
        report: Location | None = None,
        allow_synthetic: bool = False,
    ) -> SearchResult:
        """The `top` people for each sketch or, with `together`, for all as sketches of one person.

        `where` filters people on metadata, as `["sex=F", "height=170..180"]` or `{"sex": "F"}`, and
        `photo_where` their photos. `age` is the age on a given day. `date_order`, "day-first" or
        "month-first", settles dates that could be either. docs/filters.md has the rules.
        `report` names an HTML file to write. A folder stands for the sketches in it.
        """
        from citp_dask.gallery.frames import search_frame

        searches = self.rank(
            sketches,
            top,
            where=where,
            photo_where=photo_where,
            age=age,
            date_order=date_order,
            together=together,
            allow_synthetic=allow_synthetic,
        )
        if report is not None:
            self.write_report(searches, report)
        return search_frame(searches)

    def rank(
        self,
        sketches: Sketch | Sequence[Sketch],
        top: int = 10,
        *,
        where: Where = None,
        photo_where: Where = None,
        age: Age | None = None,
        date_order: DateOrder | None = None,
        together: bool = False,
        allow_synthetic: bool = False,
    ) -> list[Search]:
        """As `search`, in plain objects that need no pandas."""
        refs = sketch_refs(sketches)
        if top < 1 or not refs:
            raise InputError("A search needs a sketch, and a `top` of at least 1.")
        filters = Filters.of(where, photo_where, age, date_order)
        model = self.model.accepting(allow_synthetic)
        paths = [ref.path for ref in refs]
        probes = list(zip(paths, all_encoded(model.encode(refs, "sketch")), strict=True))
        queries = [dict(probes)] if together else [dict([probe]) for probe in probes]

        def ranked(now: Revision) -> list[Search]:
            if now.manifest["model_identity"] != model.identity:
                raise InputError(f"{self.url} was replaced during the search. Search again.")
            return search(now, model, queries, top, filters)

        return self._revisions.read(ranked)

    def write_report(self, searches: Sequence[Search], path: Location) -> None:
        """Write one self-contained HTML page for the case file."""
        from citp_dask.gallery.report import report_page

        sketches = [sketch for each in searches for sketch in each.sketches]
        photos = [one.record.image.path for each in searches for one in each.candidates]
        check_outputs([path], sketches + photos)
        write_page(path, report_page(searches, self.model))

    def photos(self) -> pd.DataFrame:
        """A row for each enrolled photo: subject, path and metadata."""
        from citp_dask.gallery.frames import photo_frame

        return photo_frame(self._revisions.read(lambda now: _records(now.photos)))

    def info(self) -> dict[str, Any]:
        return self._revisions.read(_info)

    def __repr__(self) -> str:
        return f"Gallery({self.url!r})"

    def _repr_html_(self) -> str:
        from citp_dask.views.html import summary_html

        return summary_html(f"Gallery at {self.url}", self.info())

    def _model_of(self, manifest: Manifest) -> Model:
        if self._model is None or self._model.identity != manifest["model_identity"]:
            model = Model.read(open_group(self._store.part(manifest["model"])))
            if model.identity != manifest["model_identity"]:
                raise InputError(
                    f"{self.url} is damaged: its model is not the one it was made with."
                )
            self._model = model
        return self._model

    def _copy_removals(self, target: Gallery) -> None:
        self._revisions.read(lambda now: removal.copy_removals(now.removed, target._revisions))


def _records(table: Table) -> list[Record]:
    return table.records(range(len(table)))


def _info(revision: Revision) -> dict[str, Any]:
    manifest = revision.manifest
    return {
        "subjects": revision.people[0],
        "photos": len(revision.photos),
        "failed_to_enroll": revision.failed_people,
        "removed": len(np.unique(revision.removed.subject_keys)),
        "columns": revision.photos.columns,
        **{name: manifest[name] for name in ("id", "revision", "created", "preset")},
        "model_identity": manifest["model_identity"],
    }
