"""What a gallery knows about a photo, besides its template and thumbnail."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from citp_dask.inputs.records import Entry, ImageRef


@dataclass(frozen=True, slots=True)
class Record:
    """An entry as it was enrolled. If the file could not be used, `cause` says why.

    `sha256` is then empty, unless the file had changed since an earlier gallery enrolled it.
    """

    subject: str
    image: ImageRef
    metadata: Mapping[str, str]
    sha256: str = ""
    cause: str = ""

    @classmethod
    def of(cls, entry: Entry, sha256: str = "") -> Self:
        return cls(entry.subject, entry.image, entry.metadata, sha256)

    @classmethod
    def from_json(cls, data: bytes) -> Self:
        fields = json.loads(data)
        points = fields["landmarks"] and tuple(map(tuple, fields["landmarks"]))
        image = ImageRef(fields["photo"], points, fields["face"], fields.get("corners"))
        return cls(
            fields["subject"], image, fields["metadata"], fields["sha256"], fields.get("cause", "")
        )

    def to_json(self) -> bytes:
        fields = {
            "subject": self.subject,
            "photo": self.image.path,
            "landmarks": self.image.landmarks,
            "face": self.image.face,
            "sha256": self.sha256,
            "metadata": dict(self.metadata),
        }
        rare = {"cause": self.cause, "corners": self.image.corners}
        fields |= {name: value for name, value in rare.items() if value}
        return json.dumps(fields, separators=(",", ":")).encode() + b"\n"

    def over(self, earlier: "Record") -> Self:
        """This record, with what it does not say taken from the one that it replaces.

        So a folder enrolled after its CSV loses neither metadata nor corrected landmarks.
        """
        image = self.image
        if self.sha256 == earlier.sha256 and image == ImageRef(image.path):
            image = replace(earlier.image, path=image.path)
        return replace(self, image=image, metadata={**earlier.metadata, **self.metadata})

    @property
    def entry(self) -> Entry:
        return Entry(self.subject, self.image, self.metadata)

    @property
    def face(self) -> tuple[object, ...]:
        """All that the template depends on, other than the model."""
        return self.sha256, self.image.landmarks, self.image.face, self.image.corners
