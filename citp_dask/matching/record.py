"""What a model was trained on."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class TrainingRecord:
    job: str  # a digest of the images, landmarks, subjects, settings and version
    version: str  # of citp-dask
    pairs: int
    people: int
    synthetic: bool  # every image was a demo face
    subjects: tuple[str, ...]
    image_hashes: frozenset[str]  # SHA-256 of each file
    fingerprints: bytes = field(repr=False)  # a FINGERPRINT of each face, by which copies are known
