"""The gallery as users meet it.

Dask, pandas and the page templates are imported by the methods that need them, since the time that
`citp search` takes is mostly start-up.
"""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from citp_dask.errors import InputError
from citp_dask.gallery import removal
from citp_dask.gallery.filters.ages import Age
from citp_dask.gallery.filters.conditions import Where
from citp_dask.gallery.filters.dates import DateOrder
from citp_dask.gallery.filters.selection import Filters
from citp_dask.gallery.identity import SameName
from citp_dask.gallery.log import start_log
from citp_dask.gallery.recent import STRANGERS, Moment, Since
from citp_dask.gallery.results import Case, Enrollment, Search, Searches
from citp_dask.gallery.search import search
from citp_dask.gallery.sketches import read_queries
from citp_dask.gallery.store.manifest import Manifest, new_manifest
from citp_dask.gallery.store.records import Record
from citp_dask.gallery.store.tables import Revision, Revisions, Table
from citp_dask.gallery.store.transactions import Store
from citp_dask.inputs.probes import Sketches, read_probes
from citp_dask.inputs.records import Entry
from citp_dask.matching.model import Model, as_model
from citp_dask.storage.outputs import check_outputs, write_page
from citp_dask.storage.stores import Location, open_group

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

    from citp_dask.gallery.frames import SearchResult
    from citp_dask.gallery.sources import Listing
    from citp_dask.gallery.widget import SearchWidget
    from citp_dask.inputs.tables import ColumnNames


class Gallery:
    """Enrolled photos in a Zarr store, with the model that encoded them.

    Every call works on the store's newest revision, so an open gallery sees what others write.
    """

    def __init__(self, location: Location, descriptors: Any = ()) -> None:
        self._descriptors = descriptors
        self._store = Store(location)
        self._revisions = Revisions(self._store)
        self._model: Model | None = None

    @classmethod
    def open(cls, location: Location, descriptors: Any = ()) -> Self:
        """`descriptors` are the classes or functions of your own that its model has."""
        gallery = cls(location, descriptors)
        gallery._store.manifest()
        return gallery

    @classmethod
    def create(cls, location: Location, model: Model | Location, exist_ok: bool = False) -> Self:
        """An empty gallery or, with `exist_ok`, the one that is there if it has this model."""
        return cls._create(location, as_model(model), exist_ok, secrets.token_hex(16))

    @classmethod
    def recover(cls, location: Location, *, forget_removals: bool = False) -> Self:
        """Open a gallery, and mend it if its zarr.json is lost, damaged or out of date.

        A gallery of citp-dask 0.1 had only there the key by which removed people are kept out.
        `forget_removals` goes on without it.
        """
        from citp_dask.gallery.store.recovery import recover

        gallery = cls(location)
        recover(gallery._store, forget_removals)
        return gallery

    @classmethod
    def _create(
        cls, location: Location, model: Model, exist_ok: bool, salt: str, log: str | None = None
    ) -> Self:
        gallery = cls(location)
        store = gallery._store

        def fill(base: Manifest) -> Manifest:
            part = store.new_part(base)
            model.write(open_group(store.part(part), "w-"))
            return new_manifest(part, model.identity, model.settings.preset, salt) | {"log": log}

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
        return self._store.read(self._model_of)

    @property
    def log(self) -> str | None:
        """The file in which every search is logged, if there is one."""
        return self._store.manifest().get("log")

    def set_log(self, file: Location | None) -> None:
        """Log every search as a line of JSON in this local file or, with None, stop logging.

        A search that cannot write its line is refused.
        """
        path = None if file is None else start_log(file, self.url)
        self._revisions.change(lambda now: now.manifest | {"log": path})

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
            model = self.model.accepting(allow_synthetic)
            enroller = Enroller(self._revisions, model, job, same_name, listing.named_by_files)
            return enroller.run(listing.entries)

    def reenroll(
        self,
        location: Location,
        model: Model | Location,
        *,
        allow_synthetic: bool = False,
        client: Client | None = None,
    ) -> Enrollment:
        """Enrol the source photos with another model, in a new gallery at `location`.

        Subjects, landmarks, metadata, dates, removals and the log carry over. Files that have
        changed since they were enrolled are skipped. Called again, it resumes.
        """
        from citp_dask.cluster.job import Job
        from citp_dask.gallery.reenrollment import reenroll

        salt, store = self._store.manifest()["salt"], Store(location)
        if store.url == self.url or (store.exists() and store.manifest()["salt"] != salt):
            raise InputError(f"{location} is in use. Give the new gallery a new name.")
        model = as_model(model).accepting(allow_synthetic)
        target = self._create(location, model, True, salt, self.log)
        if self.log and not target.log:
            target.set_log(self.log)
        with Job(client) as job:
            return reenroll(self._revisions, target._revisions, model, job)

    def remove(
        self, *subjects: str, photo: removal.Photos = None, record: removal.Records = None
    ) -> int:
        """Erase people and keep them out of later enrolments. Returns the number of photos.

        With `photo` (a file, or several) or `record` (as `{"booking": "2016-000014"}`), only those
        are erased and kept out. `subjects` then say whose, where several people share one.
        """
        return removal.remove(self._revisions, subjects, photo, record)

    def restore(
        self, *subjects: str, photo: removal.Photos = None, record: removal.Records = None
    ) -> None:
        """Let what `remove` erased, given the same arguments, be enrolled again."""
        removal.restore(self._revisions, subjects, photo, record)

    def search(
        self,
        sketches: Sketches,
        top: int = 10,
        *,
        where: Where = None,
        photo_where: Where = None,
        age: Age | None = None,
        date_order: DateOrder | None = None,
        together: bool = False,
        style: Any = None,
        ignore: Any = (),
        since: Moment | None = None,
        strangers: float = STRANGERS,
        case: str | None = None,
        examiner: str | None = None,
        note: str | None = None,
        report: Location | None = None,
        allow_synthetic: bool = False,
    ) -> SearchResult:
        """The `top` people for each sketch or, with `together`, for all as sketches of one person.

        `where` filters people on metadata, as `["sex=F", "height=170..180"]` or `{"sex": "F"}`, and
        `photo_where` their photos. `age` is the age on a given day. `date_order`, "day-first" or
        "month-first", settles dates that could be either. docs/filters.md has the rules.
        `report` names an HTML file to write. A folder or a list stands for the sketches in it, and
        those of many that cannot be used are listed in the result's `skipped`. `style` and `ignore`
        are those of a `Probe`, for every sketch.

        `since`, a date or a revision, is for unsolved sketches. Of the `top` people it keeps those
        with a photo enrolled since then, if at most `strangers` of those people are expected to
        score as high. `case`, `examiner` and `note` go into the result and the gallery's log.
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
            style=style,
            ignore=ignore,
            since=since,
            strangers=strangers,
            case=case,
            examiner=examiner,
            note=note,
            allow_synthetic=allow_synthetic,
        )
        if report is not None:
            self.write_report(searches, report)
        return search_frame(searches)

    def rank(
        self,
        sketches: Sketches,
        top: int = 10,
        *,
        where: Where = None,
        photo_where: Where = None,
        age: Age | None = None,
        date_order: DateOrder | None = None,
        together: bool = False,
        style: Any = None,
        ignore: Any = (),
        since: Moment | None = None,
        strangers: float = STRANGERS,
        case: str | None = None,
        examiner: str | None = None,
        note: str | None = None,
        allow_synthetic: bool = False,
    ) -> Searches:
        """As `search`, in plain objects that need no pandas."""
        if top < 1:
            raise InputError("A search needs a `top` of at least 1.")
        filters = Filters.of(where, photo_where, age, date_order)
        period = None if since is None else Since.of(since, strangers)
        model = self.model.accepting(allow_synthetic)
        queries, skipped = read_queries(model, read_probes(sketches, style, ignore), together)
        about = Case.of(case, examiner, note)

        def ranked(now: Revision) -> list[Search]:
            if now.manifest["model_identity"] != model.identity:
                raise InputError(f"{self.url} was replaced during the search. Search again.")
            return search(now, model, queries, top, filters, about, period, list(skipped.values()))

        return Searches(self._revisions.read(ranked), skipped)

    def write_report(self, searches: Sequence[Search], path: Location) -> None:
        """Write one self-contained HTML page for the case file."""
        from citp_dask.gallery.report import albums_of, report_page

        if str(path).lower().endswith(".pdf"):
            raise InputError(
                f"A report is an HTML page, and {path} would not open. Write a .html file, and "
                "print that to PDF from a browser."
            )
        sketches = [
            path for s in searches for probe in s.probes.values() for path in probe.given.paths
        ]
        photos = [one.record.image.path for each in searches for one in each.candidates]
        check_outputs([path], [*sketches, *photos, *filter(None, [self.log])])
        albums = self._revisions.read(lambda now: albums_of(now, searches))
        write_page(path, report_page(searches, self.model, albums))

    def widget(
        self,
        sketch: Sketches,
        top: int = 10,
        *,
        style: Any = None,
        ignore: Any = (),
        **options: Any,
    ) -> SearchWidget:
        """For a notebook: one sketch with points to drag and a brush, above its ranking.

        The arguments are those of `rank`. It needs the extra `notebooks`.
        """
        from citp_dask.gallery.widget import SearchWidget

        probes = read_probes(sketch, style, ignore)
        if len(probes) != 1:
            raise InputError(f"The widget shows one sketch, and was given {len(probes):,}.")
        return SearchWidget(self, probes[0], {"top": top, **options})

    def photos(self) -> pd.DataFrame:
        """A row for each enrolled photo: subject, path and metadata."""
        from citp_dask.gallery.frames import photo_frame

        return photo_frame(self._revisions.read(lambda now: _records(now.photos)))

    def skipped(self) -> pd.DataFrame:
        """A row for each file that an enrolment skipped, and none has enrolled since."""
        from citp_dask.gallery.frames import skipped_frame

        return skipped_frame(self._revisions.read(lambda now: _records(now.failed)))

    def info(self) -> dict[str, Any]:
        return self._revisions.read(_info)

    def __repr__(self) -> str:
        return f"Gallery({self.url!r})"

    def _repr_html_(self) -> str:
        from citp_dask.views.html import summary_html

        return summary_html(f"Gallery at {self.url}", self.info())

    def _model_of(self, manifest: Manifest) -> Model:
        if self._model is None or self._model.identity != manifest["model_identity"]:
            model = Model.read(self._store.open_part(manifest["model"]), self._descriptors)
            if model.identity != manifest["model_identity"]:
                raise InputError(
                    f"{self.url} is damaged: its model is not the one it was made with."
                )
            self._model = model
        return self._model


def _records(table: Table) -> list[Record]:
    return table.records(range(len(table)))


def _info(revision: Revision) -> dict[str, Any]:
    manifest = revision.manifest
    return {
        "subjects": revision.people[0],
        "photos": len(revision.photos),
        "failed_to_enroll": revision.failed_people,
        "skipped_files": len(revision.failed),
        "removed": len(np.unique(revision.removed.subject_keys)),
        "columns": revision.photos.columns,
        **{name: manifest[name] for name in ("id", "revision", "created", "preset")},
        "model_identity": manifest["model_identity"],
        "log": manifest.get("log"),
    }
