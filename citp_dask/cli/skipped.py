"""The list of the files that a gallery could not enrol."""

import itertools
import tempfile
from pathlib import Path

from citp_dask.gallery.gallery import Gallery
from citp_dask.inputs.tables import write_csv
from citp_dask.storage.outputs import open_output
from citp_dask.storage.stores import is_local


def write_skipped(gallery: Gallery, file: str | None) -> str:
    """List the failures of every enrolment so far, and return the list's path.

    With no `file`, that is GALLERY-skipped.csv or, if a line of it would be lost, the first such
    name with a number where none would.
    """
    if file is not None:
        write_csv(gallery.skipped(), file)
        return file
    with tempfile.TemporaryDirectory() as scratch:
        write_csv(gallery.skipped(), draft := Path(scratch, "skipped.csv"))
        data = draft.read_bytes()
    store, lines = Path(gallery.url), set(data.splitlines())
    folder = store.parent if is_local(gallery.url) else Path()
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (folder / f"{store.name.removesuffix('.zarr')}-skipped{end}.csv" for end in endings)
    path = next(
        path
        for path in paths
        if not path.exists()
        or (path.is_file() and lines.issuperset(path.read_bytes().splitlines()))
    )
    with open_output(path) as output:
        output.write(data)
    return str(path)
