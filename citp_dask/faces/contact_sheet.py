"""Pictures of aligned pairs, on which a wrong pairing or misplaced landmarks stand out."""

import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from citp_dask.errors import InputError
from citp_dask.faces.chips import Face
from citp_dask.storage.outputs import check_outputs, open_output
from citp_dask.storage.paths import Location

SHEET_SUFFIXES = (".png", ".jpg", ".jpeg")
_TILE = (105, 120)
_HEAD = (42, 50, 182, 210)  # the part of a chip that a tile shows
_CELL = (2 * _TILE[0] + 10, _TILE[1] + 22)
_ACROSS, _PER_SHEET = 8, 400
_MARK, _HEADER_BYTES = "A contact sheet of citp-dask", 128  # by which a later run knows its own

Cell = tuple[str, bytes | None, bytes | None]  # subject, and the tiles of photo and sketch


def tile(face: Face) -> bytes:
    """Return a small JPEG of the face with dots on its eyes and mouth."""
    image = Image.fromarray(face.chip).convert("RGB")
    if not np.isnan(face.landmarks).any():
        for x, y in face.points[:3].tolist():
            ImageDraw.Draw(image).circle((x, y), 2, fill="#00e000")
        image = image.crop(_HEAD)
    file = io.BytesIO()
    image.resize(_TILE).save(file, "JPEG", quality=85)
    return file.getvalue()


def check_sheets(path: Path, n_cells: int, inputs: Iterable[Location]) -> None:
    """Refuse to lose a file. The user named only the first, so the others replace only sheets."""
    paths = _paths(path, max(n_cells, 1))
    check_outputs(paths, inputs)
    for further in paths[1:]:
        if further.exists() and not _is_sheet(further):
            raise InputError(
                f"{n_cells:,} pairs take {len(paths)} contact sheets, and {further} would be lost. "
                "Move it, or give the sheets another name."
            )


def write_sheets(cells: Sequence[Cell], path: Path) -> list[Path]:
    """Write the cells to `path`, and those that do not fit to NAME-2, NAME-3 and so on."""
    paths, kind = _paths(path, len(cells)), Image.registered_extensions()[path.suffix.lower()]
    mark = PngInfo()
    mark.add_text("comment", _MARK)
    for number, each in enumerate(paths):
        sheet = _sheet(cells[number * _PER_SHEET :][:_PER_SHEET])
        # Given a real file, Pillow writes a JPEG straight to it and overlooks a short write.
        picture = io.BytesIO()
        sheet.save(picture, kind, compress_level=1, pnginfo=mark, comment=_MARK)
        with open_output(each) as file:
            file.write(picture.getvalue())
    return paths


def _paths(path: Path, n_cells: int) -> list[Path]:
    numbers = range(1, math.ceil(n_cells / _PER_SHEET) + 1)
    return [path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in numbers]


def _is_sheet(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return _MARK.encode() in file.read(_HEADER_BYTES)


def _sheet(cells: Sequence[Cell]) -> Image.Image:
    across, down = min(len(cells), _ACROSS), -(-len(cells) // _ACROSS)
    sheet = Image.new("RGB", (across * _CELL[0], down * _CELL[1]), "white")
    draw = ImageDraw.Draw(sheet)
    for number, (subject, *tiles) in enumerate(cells):
        left, top = number % _ACROSS * _CELL[0] + 5, number // _ACROSS * _CELL[1] + 4
        draw.text((left, top + _TILE[1] + 2), " ".join(subject.split())[-34:], fill="black")
        for x, data in zip((left, left + _TILE[0]), tiles, strict=True):
            if data:
                sheet.paste(Image.open(io.BytesIO(data)), (x, top))
            else:
                sheet.paste("#b00020", (x, top, x + _TILE[0], top + _TILE[1]))
                draw.text((x + 38, top + 54), "failed", fill="white")
    return sheet
