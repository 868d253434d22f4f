"""What enrolments and searches return."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from citp_dask.faces.chips import Face
from citp_dask.gallery.store.records import Record
from citp_dask.matching.probes import EncodedProbe
from citp_dask.views.search_wording import FEW_ALIKE, NONE_STANDS_OUT, ONLY_AMONG_NEW

# A candidate stands out if at most one search in twenty would throw up so good a stranger.
STANDS_OUT = 0.05


@dataclass(frozen=True)
class Skipped:
    subject: str
    photo: str
    cause: str


@dataclass(frozen=True)
class Enrollment:
    """Numbers of photos. `updated` kept their templates, and have a new path or metadata."""

    added: int = 0
    replaced: int = 0
    updated: int = 0
    unchanged: int = 0
    left_out: int = 0  # of removed people, or erased themselves
    skipped: tuple[Skipped, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        counts = {
            "added": self.added,
            "replaced": self.replaced,
            "with a new path or metadata": self.updated,
            "unchanged": self.unchanged,
            "left out as removed": self.left_out,
            "skipped": len(self.skipped),
        }
        parts = [f"{count:,} {what}" for what, count in counts.items() if count or what == "added"]
        return f"Photos: {', '.join(parts)}."


@dataclass(frozen=True)
class Candidate:
    """A subject, with the photo of theirs that scored best.

    `far` is `expected_strangers` over the people searched. With `far_is_bound`, both are bounds.
    """

    record: Record
    score: float
    far: float
    far_is_bound: bool
    expected_strangers: float
    thumbnail: bytes = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "subject": self.record.subject,
            "score": self.score,
            "far": self.far,
            "far_is_bound": self.far_is_bound,
            "expected_strangers": self.expected_strangers,
            "photo": self.record.image.path,
            "metadata": dict(self.record.metadata),
        }


@dataclass(frozen=True)
class Case:
    """What the examiner says of a search, for its report and the gallery's log."""

    number: str | None = None
    examiner: str | None = None
    note: str | None = None

    @classmethod
    def of(cls, *given: object) -> Self:
        return cls(*(None if value is None else str(value) for value in given))


@dataclass(frozen=True)
class NewPhotos:
    """The photos to which a search with `since` was limited. The `undated` ones may be older."""

    enrolled: str
    photos: int
    people: int
    undated: int


@dataclass(frozen=True)
class Coverage:
    """Whom a search covered, in people, and in which gallery."""

    searched: int
    filtered_out: int
    failed_to_enroll: int
    filters: list[str]
    warnings: list[str]  # as they were logged, less the cells that they quoted
    gallery: str
    gallery_id: str
    gallery_revision: int
    model_identity: str
    synthetic_model: bool
    time: str
    new: NewPhotos | None = None


@dataclass(frozen=True)
class Search:
    """One query's candidates, best first. `probes` are by the sketch's name."""

    probes: Mapping[str, EncodedProbe] = field(repr=False)
    candidates: list[Candidate]
    coverage: Coverage
    case: Case = field(default_factory=Case)

    @property
    def sketches(self) -> dict[str, Face]:
        return {name: probe.face for name, probe in self.probes.items()}

    @property
    def probe(self) -> str:
        return " + ".join(self.sketches)

    @property
    def stands_out(self) -> bool:
        return bool(self.candidates) and self.candidates[0].expected_strangers <= STANDS_OUT

    @property
    def cautions(self) -> list[str]:
        """All that a reader of the list must be told."""
        if self.stands_out or (self.coverage.filtered_out and not self.candidates):
            return self.coverage.warnings
        is_rare = bool(self.candidates) and self.candidates[0].far_is_bound
        verdict = ONLY_AMONG_NEW if self.coverage.new and self.candidates else NONE_STANDS_OUT
        return [*self.coverage.warnings, verdict] + [FEW_ALIKE] * is_rare

    def to_dict(self) -> dict[str, Any]:
        return {
            "probe": self.probe,
            "sketches": [probe.to_dict() for probe in self.probes.values()],
            "case": self.case.number,
            "examiner": self.case.examiner,
            "note": self.case.note,
            "matches": [candidate.to_dict() for candidate in self.candidates],
            "stands_out": self.stands_out,
            "cautions": self.cautions,
            **asdict(self.coverage),
        }


class Searches(list[Search]):
    """A search for each usable sketch. `skipped` says by name why each other one was not."""

    def __init__(self, searches: Iterable[Search], skipped: Mapping[str, str]) -> None:
        super().__init__(searches)
        self.skipped = skipped


def worth_showing(searches: Sequence[Search]) -> list[Search]:
    """All but the unsolved sketches for which no new photo is worth a look."""
    return [search for search in searches if search.candidates or not search.coverage.new]


def unsolved_summary(searches: Sequence[Search]) -> str | None:
    """One line on searches that were limited by `since`, or None for others."""
    if not searches or not (new := searches[0].coverage.new):
        return None
    leads = [len(search.candidates) for search in searches if search.candidates]
    undated = f" ({new.undated:,} from citp-dask 0.1 may be older)" if new.undated else ""
    return (
        f"Sketches: {len(searches):,} searched against {new.photos:,} photos {new.enrolled}"
        f"{undated}. Candidates worth a look: {sum(leads):,}, for {len(leads):,} of the sketches. "
        f"Next time: --since {searches[0].coverage.gallery_revision}"
    )
