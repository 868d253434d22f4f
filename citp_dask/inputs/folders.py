"""Folders of images: who is in each file, and which sketch goes with which photo."""

import logging
import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence

from citp_dask.errors import InputError
from citp_dask.inputs.files import find_files, is_folder, stem, without_suffix
from citp_dask.inputs.images import IMAGE_SUFFIXES
from citp_dask.inputs.landmark_folders import LandmarkFolders, pairs_with_landmarks
from citp_dask.inputs.records import Entry, ImageRef, Pair, fold, listing, refuse
from citp_dask.inputs.spelling import case_hint
from citp_dask.storage.paths import Location, child, is_within, parent, resolve
from citp_dask.storage.stores import filesystem

# Words that say what kind of image a file is, and not whose. CUFS numbers its sketches sz1, sz2...
_AFFIX = re.compile(
    r"(?<![^\W\d_])(sz\d*|sk|sketch(es)?|(photo|image|img|pic|picture|mugshot|drawing|composite)s?)"
    r"(?![^\W\d_])"
)
_NAMINGS = ("stem", "same-stem", "folder", "path")

logger = logging.getLogger(__name__)


def find_images(folder: Location) -> list[str]:
    """Return the path of every image in a folder and below, sorted, without stray files."""
    root = resolve(folder)
    return [child(root, name) for name in _image_names(folder)]


def name_subjects(sources: Sequence[Location], subjects: str, problems: list[str]) -> list[Entry]:
    """Return the images of folders and single files, each with its subject.

    `subjects` is "stem" (the file's name), "folder" (that of the folder it is in), "path" (from
    the given folder on), or a regular expression with a group. With the first three, one name in
    two folders is a problem, since it may be two people; "same-stem" says that it is one.
    """
    extract = (
        None if subjects in _NAMINGS else _extractor(subjects, f"one of {', '.join(_NAMINGS)}")
    )
    entries: dict[str, Entry] = {}
    first: dict[str, str] = {}
    for source in sources:
        root, names = _root_and_names(source)
        for name in names:
            path = child(root, name)
            subject = extract(name) if extract else _plain_subject(root, name, subjects)
            if not subject:
                problems.append(f"{path}: the pattern {subjects} finds no subject in its name.")
                continue
            subject = unicodedata.normalize("NFC", subject)
            entries.setdefault(path, Entry(subject, ImageRef(path)))
            other = first.setdefault(subject, path)
            strict = not extract and subjects != "same-stem"
            if strict and other is not path and posixpath.dirname(other) != posixpath.dirname(path):
                problems.append(
                    f"{other} and {path} would both be subject {subject}. Say which is meant with "
                    "--subjects: same-stem (one person), folder (a folder a person), path "
                    "(different people) or a pattern; or use a CSV list."
                )
    return list(entries.values())


def pair_folders(
    photos: Location,
    sketches: Location,
    pattern: str | None = None,
    landmarks: LandmarkFolders = None,
) -> list[Pair]:
    """Pair two folders' images by name. Unmatched files get a warning, ambiguous ones an error.

    `pattern` is a regular expression whose groups are what a photo's and its sketch's names share.
    """
    problems: list[str] = []
    pairs, unmatched = scan_folders(photos, sketches, pattern, landmarks, problems)
    refuse(problems if pairs else problems + unmatched)
    if unmatched:
        logger.warning("Left out, of %d pairs:\n%s", len(pairs), listing(unmatched))
    return pairs


def scan_folders(
    photos: Location,
    sketches: Location,
    pattern: str | None,
    landmarks: LandmarkFolders,
    problems: list[str],
) -> tuple[list[Pair], list[str]]:
    """Return the pairs and a line for each unmatched file, and add the rest to `problems`."""
    roots = resolve(photos), resolve(sketches)
    if is_within(*roots) or is_within(*roots[::-1]):
        raise InputError(f"{photos} and {sketches} overlap. Give separate folders, or a CSV list.")
    extract = _extractor(pattern) if pattern else None
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    unmatched = []
    for side, root in enumerate(roots):
        for name in _image_names(root):
            if not extract:
                groups[re.sub(r"(?<!\d)0+(?=\d)", "", _without_affixes(name))][side].append(name)
            elif key := extract(name):
                groups[fold(key)][side].append(name)
            else:
                unmatched.append(f"{child(root, name)}: the pattern does not fit its name.")

    pairs = []
    for group in groups.values():
        paths = [
            child(root, name) for root, names in zip(roots, group, strict=True) for name in names
        ]
        if not all(group):
            other = "sketch" if group[0] else "photo"
            unmatched += (f"{path}: no {other} has a matching name." for path in paths)
        elif matches := _match(*group, by_pattern=extract is not None):
            for photo, sketch in matches:
                subject = (extract and extract(photo)) or without_suffix(photo)
                refs = ImageRef(child(roots[0], photo)), ImageRef(child(roots[1], sketch))
                pairs.append(Pair(unicodedata.normalize("NFC", subject), *refs))
        else:
            problems.append(
                f"These names are ambiguous: {', '.join(paths)}. Rename them, give a --pattern "
                "that tells them apart, or use a CSV list."
            )
    if not pairs:
        problems.append(
            f"No names in {photos} and {sketches} match. Give a --pattern whose groups are what a "
            r"photo's and its sketch's names share, such as '(\d+)', or use a CSV list."
        )
    return pairs_with_landmarks(pairs, landmarks, problems), unmatched


def _match(photos: list[str], sketches: list[str], by_pattern: bool) -> list[tuple[str, str]]:
    """Pair files with like names: one photo with its sketches, or each with its exact namesake."""
    if len(photos) == 1 and (by_pattern or len(set(map(_without_affixes, sketches))) == 1):
        return [(photos[0], sketch) for sketch in sketches]
    for key in (without_suffix, _without_affixes):
        left, right = ({key(name): name for name in names} for names in (photos, sketches))
        if left.keys() == right.keys() and len(left) == len(photos) == len(sketches):
            return [(name, right[key(name)]) for name in photos]
    return []


def _without_affixes(name: str) -> str:
    return " ".join(re.findall(r"\d+|[^\d\s_./()-]+", _AFFIX.sub(" ", fold(without_suffix(name)))))


def _extractor(pattern: str, otherwise: str = "") -> Callable[[str], str]:
    """Return what takes a pattern's groups from a file's stem; with a slash, from its path."""
    try:
        compiled = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"The pattern {pattern} is not a regular expression: {error}.") from error
    if not compiled.groups:
        raise InputError(
            rf"{pattern!r} is not a pattern with a group in parentheses, such as '^(\d+)_'"
            + (f", nor {otherwise}." if otherwise else ".")
        )
    part = without_suffix if "/" in pattern else stem

    def extract(name: str) -> str:
        match = compiled.search(unicodedata.normalize("NFC", part(name)))
        return "-".join(filter(None, match.groups())) if match else ""

    return extract


def _plain_subject(root: str, name: str, subjects: str) -> str:
    if subjects == "folder":
        return child(root, name).rsplit("/", 2)[-2]
    if subjects == "path":
        return f"{posixpath.basename(root)}/{without_suffix(name)}"
    return stem(name)


def _root_and_names(source: Location) -> tuple[str, list[str]]:
    if is_folder(source):
        return resolve(source), _image_names(source)
    fs, path = filesystem(source)
    whole = resolve(source)
    # A broken link is there, and is reported when it is read, like any other unusable image.
    if not (os.path.lexists(whole) or fs.exists(path)):
        raise InputError(f"{source}: there is no such file or folder.{case_hint(whole)}")
    return parent(whole), [posixpath.basename(whole)]


def _image_names(folder: Location) -> list[str]:
    names = find_files(folder, IMAGE_SUFFIXES)
    if not names:
        raise InputError(f"{folder} has no images.")
    return names
