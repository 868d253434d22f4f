"""Which citp-dask this is."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

__version__ = version("citp-dask")


@cache
def source_digest() -> str:
    """Of all the package's code, which tells apart checkouts that have one version number."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parent.rglob("*.py"), key=Path.as_posix):
        digest.update(file.read_text(encoding="utf-8").encode())  # whatever its line ends
    return digest.hexdigest()[:16]
