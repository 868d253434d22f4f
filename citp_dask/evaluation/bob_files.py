"""The score files of bob.bio.base: their columns, their spelling of names, and writing one."""

import csv
import re
from itertools import repeat

import xarray as xr

from citp_dask.inputs.tables import as_text
from citp_dask.storage.outputs import open_output
from citp_dask.storage.stores import Location

REQUIRED = ("probe_subject_id", "bio_ref_subject_id", "score")
# The older files have no header, and four or five columns with spaces between them.
OLD_COLUMNS = {
    4: ["bio_ref_subject_id", "probe_subject_id", "probe_key", "score"],
    5: ["bio_ref_subject_id", "bio_ref_template_id", "probe_subject_id", "probe_key", "score"],
}
DISTRACTOR = re.compile(r"distractor-\d+:")

# What pandas, and so bob, would read as a number, a truth value or a missing value.
_NOT_TEXT = re.compile(
    r"\s*((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|true|false"
    r"|nan|na|n/a|null|none|<na>|#na|#n/a|#n/a n/a|1\.#ind|1\.#qnan)\s*",
    re.IGNORECASE,
)


def write_scores(result: xr.Dataset, location: Location) -> None:
    """One row per comparison; a failed one scores nan."""
    names = {name: name for name in (*result.probe_subject.values, *result.reference.values)}
    # Bob finds the genuine scores by comparing two columns, whose types it guesses apart. So the
    # names must all be read as different numbers, or all as text.
    numbers = {int(name) for name in names if re.fullmatch("[0-9]{1,18}", name)}
    strangers = result.reference.values[result.is_distractor.values]
    if len(strangers) or len(numbers) < len(names):
        names = {name: _marked(name) for name in names}
    names |= {name: f"distractor-0:{name}" for name in strangers if not DISTRACTOR.match(name)}
    references = [names[name] for name in result.reference.values]
    keys = [_marked(k) if isinstance(k, str) else n for n, k in enumerate(result.probe.values)]
    probes = zip(keys, result.probe_subject.values, result.score.values, strict=True)
    with open_output(location, "utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["probe_key", "probe_template_id", *REQUIRED])
        for number, (key, subject, scores) in enumerate(probes):
            labels = map(repeat, (key, number, names[subject]))
            writer.writerows(zip(*labels, references, scores.tolist(), strict=False))


def unmarked(cell: str) -> str:
    """The name that a cell stands for."""
    cell = cell.strip()
    return cell[1:] if _marked(cell[1:]) == cell else cell


def _marked(name: str) -> str:
    """With an apostrophe in front, if a spreadsheet or bob would not take it for text."""
    bare = name.lstrip("'")
    return f"'{name}" if as_text(bare) != bare or _NOT_TEXT.fullmatch(bare) else name
