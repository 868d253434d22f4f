"""From the sketches that a user gives to the queries of a search."""

from collections import Counter
from collections.abc import Mapping, Sequence

from citp_dask.errors import ImageError, InputError
from citp_dask.inputs.probes import Probe
from citp_dask.inputs.records import refuse
from citp_dask.matching.model import Model
from citp_dask.matching.probes import EncodedProbe, encode_probes

Query = Mapping[str, EncodedProbe]  # the sketches of one person, by name


def read_queries(
    model: Model, probes: Sequence[Probe], together: bool
) -> tuple[list[Query], dict[str, str]]:
    """The queries, and by name why each other sketch could not be used.

    Sketches that are searched `together` make one answer, so all of them must be usable.
    """
    if not probes:
        raise InputError("A search needs a sketch.")
    names, usable, skipped = _names(probes), [], {}
    for probe, result in zip(probes, encode_probes(model, probes, together), strict=True):
        if isinstance(result, ImageError):
            skipped[names[probe]] = str(result)
        else:
            usable.append((names[probe], result))
    if together or not usable:
        refuse(list(skipped.values()))
    return [dict(usable)] if together else [dict([each]) for each in usable], skipped


def _names(probes: Sequence[Probe]) -> dict[Probe, str]:
    """A sketch is called by its path, with a number where one file gives several."""
    paths = {probe: probe.image.path for probe in probes}
    total, seen, names = Counter(paths.values()), Counter[str](), {}
    for probe, path in paths.items():
        seen[path] += 1
        names[probe] = f"{path} ({seen[path]})" if total[path] > 1 else path
    return names
