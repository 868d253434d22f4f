"""An invented case, in the files that an analyst would be handed."""

from dataclasses import replace
from datetime import date, timedelta
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import pandas as pd

from citp_dask.demo.dataset import write_picture
from citp_dask.demo.drawing import HEIGHT, WIDTH, draw_photo, draw_sketch
from citp_dask.demo.people import Person, impression, invent_person
from citp_dask.inputs.tables import write_csv

OFFENCE = date(2026, 6, 1)
_N_LATER, _N_STYLE = 8, 8
_WITNESS_ERROR = 0.6
_DESK, _CORNERS = (560, 520), [(149, 83), (411, 83), (468, 455), (92, 455)]

Drawn = tuple[np.ndarray, np.ndarray]  # pixels, and the eyes and the mouth


class DemoCase(NamedTuple):
    """Lists, which all have landmarks, and the answers."""

    bookings: Path  # a records system's export, under its own headers
    later_bookings: Path
    witnesses: Path  # two composites of the `suspect`: one on a desk, and one in a hood
    style: Path  # the same program's composites of other people
    unsolved: Path  # composites of three people, of whom only `found_later` is ever booked
    suspect: str
    found_later: str


def write_case(folder: str | PathLike[str], n_people: int = 60, seed: int = 0) -> DemoCase:
    """Draw the case into `folder`, replacing files of the same names. The suspect is 30."""
    root, rng = Path(folder).absolute(), np.random.default_rng([seed, 2])
    people = {f"P{100 + i}": invent_person(rng) for i in range(n_people + _N_LATER)}
    names = list(people)
    suspect, found_later = names[n_people // 2], names[-1]
    people[suspect] = replace(people[suspect], sex="male", age=30, glasses=False)

    def listed(name: str, rows: list[dict[str, Any]]) -> Path:
        write_csv(pd.DataFrame(rows).round(1), root / f"{name}.csv")
        return root / f"{name}.csv"

    def booked(name: str, subjects: list[str]) -> Path:
        counts = [3 if each == suspect else int(rng.integers(1, 3)) for each in subjects]
        rows = (
            _bookings(root, s, people[s], n, rng) for s, n in zip(subjects, counts, strict=True)
        )
        return listed(name, [row for own in rows for row in own])

    def saved(path: str, drawn: Drawn) -> dict[str, Any]:
        return write_picture(root, f"{path}.png", "sketch", *drawn)

    def sketched(name: str, sitters: list[Person]) -> Path:
        drawings = (_composite(person, rng) for person in sitters)
        return listed(name, [saved(f"{name}/{i}", each) for i, each in enumerate(drawings, 1)])

    first, second = (_composite(people[suspect], rng) for _ in range(2))
    corners = ", ".join(map(str, np.ravel(_CORNERS)))
    witnesses = [
        saved("first-witness", _on_a_desk(*first)) | {"sketch_corners": corners},
        saved("second-witness", _in_a_hood(*second)) | {"ignore": "hair"},
    ]
    return DemoCase(
        booked("bookings", names[:n_people]),
        booked("later-bookings", names[n_people:]),
        listed("witnesses", witnesses),
        sketched("style", [invent_person(rng) for _ in range(_N_STYLE)]),
        sketched("unsolved", [invent_person(rng), people[found_later], invent_person(rng)]),
        suspect,
        found_later,
    )


def _bookings(
    root: Path, subject: str, person: Person, count: int, rng: np.random.Generator
) -> list[dict[str, Any]]:
    born = OFFENCE - timedelta(365.25 * (person.age + rng.uniform(0.1, 0.9)))
    inches, rows = int(rng.normal(70 if person.sex == "male" else 64, 2)), []
    for number in range(1, count + 1):
        booked = OFFENCE - timedelta(365.25 * rng.uniform(0, min(person.age - 17, 12)))
        booking = f"{booked.year}-{subject[1:]}{number}"
        photo = write_picture(root, f"mugshots/{booking}.png", "photo", *draw_photo(person, rng))
        record = {
            "SID": subject,
            "Booking": booking,
            "Image File": photo.pop("photo"),
            "Booked": f"{booked:%m/%d/%Y}",
            "DOB": f"{born:%m/%d/%Y}",
            "Sex": person.sex[0].upper(),
            "Height": "{}'{}\"".format(*divmod(inches, 12)),
            "Glasses": "NY"[person.glasses],
            "Source": "CUSTODY" if number < 3 else "LICENCE",
        }
        rows.append(record | photo)
    return rows


def _composite(person: Person, rng: np.random.Generator) -> Drawn:
    """In a style that the demo's model has not seen: heavy lines, and one shading for all."""
    pixels, landmarks = draw_sketch(impression(person, _WITNESS_ERROR, rng), rng)
    lines = cv2.GaussianBlur(cv2.erode(pixels, np.ones((2, 2), np.uint8)), (0, 0), 0.7)
    down, across = _grid(landmarks)
    hollow = np.hypot(np.abs(across) - 0.62 + 0.3 * (down - 0.8), (down - 0.8) / 3)
    cheeks = np.exp(-((hollow / 0.12) ** 2))
    return (lines * (1 - 0.3 * cheeks)).astype(np.uint8), landmarks


def _on_a_desk(pixels: np.ndarray, landmarks: np.ndarray) -> Drawn:
    sheet = np.array([(0, 0), (WIDTH, 0), (WIDTH, HEIGHT), (0, HEIGHT)]) - 0.5
    seen = cv2.getPerspectiveTransform(*np.array([sheet, _CORNERS], np.float32))
    photo = cv2.warpPerspective(pixels, seen, _DESK, borderValue=[70])
    return photo, cv2.perspectiveTransform(landmarks[None], seen)[0]


def _in_a_hood(pixels: np.ndarray, landmarks: np.ndarray) -> Drawn:
    down, across = _grid(landmarks)
    opening = np.hypot(across / 1.02, (down - 0.55) / 1.35)
    outside = np.hypot(across / 1.65, (down - 0.45) / 2.25)
    cloth = 75 + 22 * np.sin(14 * opening)
    return np.where((opening > 1) & (outside < 1), cloth, pixels).astype(np.uint8), landmarks


def _grid(landmarks: np.ndarray) -> np.ndarray:
    """Each pixel's y and x from between the eyes, in eye distances: (2, HEIGHT, WIDTH)."""
    middle, unit = landmarks[:2].mean(axis=0), np.linalg.norm(landmarks[1] - landmarks[0])
    return (np.indices((HEIGHT, WIDTH)) - middle[::-1, None, None]) / unit
