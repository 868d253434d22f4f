"""Writing a probe as a list of sketches, which a search reads back as the same probe."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from citp_dask.errors import InputError
from citp_dask.inputs.images import content_hash, read_image
from citp_dask.inputs.lists import COORDINATES
from citp_dask.inputs.probes import Probe, Style
from citp_dask.inputs.records import ImageRef
from citp_dask.inputs.tables import write_csv
from citp_dask.storage.outputs import check_outputs, open_output
from citp_dask.storage.paths import Location, child, parent, resolve

_SUFFIXES = {b"\x89PNG": ".png", b"\xff\xd8\xff": ".jpg", b"%PDF": ".pdf"}


def write_probe(probe: Probe, location: Location, keep: Iterable[Location] = ()) -> None:
    """Write the list, and beside it what is not yet in a file. No file of `keep` is replaced.

    The further files are named by their content, so that none takes the place of another.
    """
    path, style = resolve(location), probe.style
    if not path.lower().endswith(".csv"):
        raise InputError(f"A list of sketches is saved as a .csv file, and {path} is none.")
    check_outputs([path], [*probe.paths, *keep])
    folder = _Folder(parent(path))
    row = folder.cells(probe.image, "sketch")
    # A mask is always copied, as its own name might hold one of the cell's separators.
    row["ignore"] = "; ".join(
        each if isinstance(each, str) else folder.hold(each, "mask") for each in probe.ignore
    )
    row["style"] = folder.style(style) if style else ""
    write_csv(pd.DataFrame([row]), path)


class _Folder:
    def __init__(self, path: str) -> None:
        self._path = path

    def cells(self, image: ImageRef, side: str) -> dict[str, Any]:
        cells: dict[str, Any] = {
            side: self.hold(image, side) if image.data else self._relative(image.path)
        }
        if image.landmarks:
            names = [f"{side}_{name}" for name in COORDINATES]
            cells |= zip(names, np.ravel(image.landmarks).tolist(), strict=True)
        if image.face:
            cells[f"{side}_face"] = image.face
        if image.corners:
            cells[f"{side}_corners"] = ", ".join(map(str, np.ravel(image.corners).tolist()))
        return cells

    def style(self, style: Style) -> str:
        if style.source:
            return self._relative(style.source)
        rows: list[Mapping[str, Any]] = [
            {"subject": subject}
            | self.cells(sketch, "sketch")
            | (self.cells(photo, "photo") if photo else {})
            for sketch, photo, subject in style.examples
        ]
        name = f"style-{content_hash(repr(rows).encode())[:12]}.csv"
        write_csv(pd.DataFrame(rows), child(self._path, name))
        return name

    def hold(self, image: ImageRef, kind: str) -> str:
        """Copy the image into the folder, and return its name."""
        data = read_image(image)
        suffix = next((end for start, end in _SUFFIXES.items() if data.startswith(start)), ".image")
        name = f"{kind}-{content_hash(data)[:12]}{suffix}"
        with open_output(child(self._path, name)) as file:
            file.write(data)
        return name

    def _relative(self, path: str) -> str:
        """So that a case's folder can be moved whole."""
        return resolve(path).removeprefix(child(self._path, ""))
