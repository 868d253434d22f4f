"""Pictures of aligned pairs, on which a wrong pairing or misplaced landmarks stand out."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from citp_dask.faces.chips import Face
from citp_dask.storage.outputs import open_output

SHEET_SUFFIXES = (".png", ".jpg", ".jpeg")
_TILE = (105, 120)
_HEAD = (42, 50, 182, 210)  # the part of a chip that a tile shows
_CELL = (2 * _TILE[0] + 10, _TILE[1] + 22)
_ACROSS, _PER_SHEET = 8, 400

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


def write_sheets(cells: Sequence[Cell], path: Path) -> list[Path]:
    """Write the cells to `path`, and those that do not fit to NAME-2, NAME-3 and so on."""
    paths, kind = [], Image.registered_extensions()[path.suffix.lower()]
    for number, start in enumerate(range(0, len(cells), _PER_SHEET), 1):
        paths.append(path if number == 1 else path.with_stem(f"{path.stem}-{number}"))
        # Given a real file, Pillow writes a JPEG straight to it and overlooks a short write.
        picture = io.BytesIO()
        _sheet(cells[start : start + _PER_SHEET]).save(picture, kind, compress_level=1)
        with open_output(paths[-1]) as file:
            file.write(picture.getvalue())
    return paths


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
