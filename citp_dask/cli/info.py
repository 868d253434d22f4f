"""citp info"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import click

from citp_dask.cli.options import as_json
from citp_dask.cli.terminal import echo, one_line
from citp_dask.errors import InputError
from citp_dask.gallery.gallery import Gallery
from citp_dask.gallery.store.transactions import Store
from citp_dask.matching.model import Model
from citp_dask.storage.stores import kind_of
from citp_dask.storage.zipped import is_zip


@click.command()
@click.argument("store", metavar="MODEL_OR_GALLERY")
@as_json
def command(store: str, as_json: bool) -> None:
    """Describe a model or a gallery."""
    kind = "model" if is_zip(store) else kind_of(store)
    if kind is None and Store(store).parts():
        kind = "gallery"  # Opening it will say what is wrong with it.
    if kind not in ("model", "gallery"):
        raise InputError(f"There is no complete model or gallery that you may read at {store}.")
    info = {"kind": kind} | (Gallery.open(store) if kind == "gallery" else Model.load(store)).info()
    echo(json.dumps(info, indent=2) if as_json else "\n".join(map(one_line, _lines(info))))


def _lines(info: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in info.items():
        if isinstance(value, Mapping):
            yield f"{indent}{name}:"
            yield from _lines(value, indent + "  ")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield f"{indent}{name}: {text}"
