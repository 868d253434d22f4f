"""What enrolments and searches return."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from citp_dask.faces.chips import Face
from citp_dask.gallery.store.records import Record
from citp_dask.views.search_wording import (
    FAR_TOO_LOW,
    NONE_STANDS_OUT,
)

# A candidate stands out if at most one search in twenty would throw up so good a stranger.
STANDS_OUT = 0.05
FAR_TOLERANCE = 10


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
    left_out: int = 0  # of removed people
    skipped: tuple[Skipped, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        counts = {
            "added": self.added,
            "replaced": self.replaced,
            "with a new path or metadata": self.updated,
            "unchanged": self.unchanged,
            "of removed people left out": self.left_out,
            "skipped": len(self.skipped),
        }
        parts = [f"{count:,} {what}" for what, count in counts.items() if count or what == "added"]
        return f"Photos: {', '.join(parts)}."


@dataclass(frozen=True)
class Candidate:
    """A subject, with the photo of theirs that scored best."""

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
class Coverage:
    """Whom a search covered, in people, and in which gallery."""

    searched: int
    filtered_out: int
    failed_to_enroll: int
    filters: list[str]
    warnings: list[str]  # They are logged as well.
    gallery: str
    gallery_id: str
    gallery_revision: int
    model_identity: str
    synthetic_model: bool
    time: str


@dataclass(frozen=True)
class Search:
    """One query's candidates, best first. `sketches` has each path's face."""

    sketches: Mapping[str, Face] = field(repr=False)
    candidates: list[Candidate]
    coverage: Coverage

    @property
    def probe(self) -> str:
        return " + ".join(self.sketches)

    @property
    def stands_out(self) -> bool:
        return bool(self.candidates) and self.candidates[0].expected_strangers <= STANDS_OUT

    @property
    def far_too_low(self) -> bool:
        """Whether candidates who are plainly strangers are many more than their `far` allows."""
        return any(
            one.expected_strangers > max(1, FAR_TOLERANCE * one.far * self.coverage.searched)
            for one in self.candidates
        )

    @property
    def cautions(self) -> list[str]:
        """All that a reader of the list must be told."""
        if self.coverage.filtered_out and not self.candidates:
            return self.coverage.warnings
        cautions = [NONE_STANDS_OUT] * (not self.stands_out) + [FAR_TOO_LOW] * self.far_too_low
        return self.coverage.warnings + cautions

    def to_dict(self) -> dict[str, Any]:
        return {
            "probe": self.probe,
            "sketches": [{"path": path, "sha256": f.sha256} for path, f in self.sketches.items()],
            "matches": [candidate.to_dict() for candidate in self.candidates],
            "stands_out": self.stands_out,
            "cautions": self.cautions,
            **asdict(self.coverage),
        }
