"""Write synthetic photo and sketch pairs as the files that a user would bring."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from citp_dask.demo.drawing import draw_photo, draw_sketch
from citp_dask.demo.people import impression, invent_person
from citp_dask.inputs.lists import COORDINATES
from citp_dask.storage.outputs import open_output


class DemoData(NamedTuple):
    """Two pair lists of different people, with ``sex``, ``age`` and landmark columns."""

    train: Path
    test: Path


def write_dataset(
    folder: str | PathLike[str],
    n_train: int = 120,
    n_test: int = 60,
    seed: int = 0,
    artist_error: float = 0.45,
) -> DemoData:
    """Draw invented people into ``folder``: photos/, sketches/, train.csv and test.csv.

    Files of the same names are replaced. A person depends only on the seed, the list and their
    place in it. Every image carries a mark that says it is synthetic. `artist_error` is how far a
    sketch's traits stray from the person's, in standard deviations of the population.
    """
    root = Path(folder).absolute()
    for stream, (name, count) in enumerate([("train", n_train), ("test", n_test)]):
        rows = [
            _write_pair(
                root, f"{name}-{i:04d}", artist_error, np.random.default_rng([seed, stream, i])
            )
            for i in range(count)
        ]
        with open_output(root / f"{name}.csv", "utf-8") as file:
            pd.DataFrame(rows).to_csv(file, index=False, float_format="%.2f")
    return DemoData(root / "train.csv", root / "test.csv")


def write_picture(
    root: Path, path: str, side: str, pixels: np.ndarray, landmarks: np.ndarray
) -> dict[str, object]:
    """Write the image with the mark of a synthetic one, and return its cells for a list."""
    mark = PngInfo()
    mark.add_text("citp-synthetic", "An invented face, drawn by citp-dask")
    with open_output(root / path) as file:
        Image.fromarray(pixels).save(file, "PNG", pnginfo=mark, compress_level=0)
    columns = [f"{side}_{name}" for name in COORDINATES]
    return {side: path, **dict(zip(columns, landmarks.flat, strict=True))}


def _write_pair(
    root: Path, subject: str, artist_error: float, rng: np.random.Generator
) -> dict[str, object]:
    person = invent_person(rng)
    paths = {"photo": f"photos/{subject}.png", "sketch": f"sketches/{subject}.png"}
    row: dict[str, object] = {"subject": subject, **paths, "sex": person.sex, "age": person.age}
    photo = draw_photo(person, rng)
    sketch = draw_sketch(impression(person, artist_error, rng), rng)
    for side, drawn in [("photo", photo), ("sketch", sketch)]:
        row |= write_picture(root, paths[side], side, *drawn)
    return row
