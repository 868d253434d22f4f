"""Studies as users write them in TOML: named configurations, and sweeps over their settings."""

import json
import os
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from importlib.resources import files
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, StrictInt

from citp_dask.config import Frozen, Settings, validated
from citp_dask.descriptors.own import as_descriptor
from citp_dask.descriptors.protocol import Descriptor
from citp_dask.errors import InputError
from citp_dask.storage.stores import Location
from citp_dask.studies.rivals.kinds import RIVALS
from citp_dask.training.people import MIN_PEOPLE
from citp_dask.training.settings import Config, located, make_settings, merged, read_toml

STUDIES = ("figure5", "figure6", "figure7", "coupling", "training-size", "baselines")
MAX_SWEEP = 1000
DescriptorName = Literal["lbp", "sift", "kmeans", "lfda"]
RivalName = Literal["csr-intensity", "csr-lbp", "csr-sift", "mrf-rslda", "mrf-le"]


class StudyKeys(Frozen):
    """What a configuration may say besides settings."""

    baseline: Literal[DescriptorName, RivalName] | None = None
    distance: Literal["chi-square", "euclidean", "cosine"] | None = None
    train_pairs: StrictInt | None = Field(None, ge=MIN_PEOPLE)


class _Known(Settings, StudyKeys):
    """Every name that a configuration may use, for suggesting the nearest."""

    sweep: None = None
    every_pattern: None = None
    network: None = None


class _File(Frozen):
    title: str = ""
    common: dict[str, Any] = Field(default_factory=dict)
    configurations: dict[str, dict[str, Any]] = Field(min_length=1)


@dataclass(frozen=True)
class Configuration:
    family: str  # its name in the file, which a sweep's configurations share
    swept: Mapping[str, str]  # the value of each swept setting
    method: StudyKeys
    settings: Settings

    @property
    def value(self) -> str:
        return ", ".join(self.swept.values())

    @property
    def name(self) -> str:
        return f"{self.family} ({self.value})" if self.swept else self.family


@dataclass(frozen=True)
class Study:
    title: str
    configurations: list[Configuration]


def read_study(
    source: Location | Mapping[str, Any],
    only: Sequence[str] = (),
    seed: int = 0,
    align: str = "auto",
) -> Study:
    """From a ready-made study's name, a TOML file, or the dictionary that such a file gives."""
    name = "The study" if isinstance(source, Mapping) else os.fspath(source)
    values = _values(source)
    configurations: list[Configuration] = []
    place = name
    try:
        file = validated(_File, values)
        for family, own in file.configurations.items():
            place = f"{name}, configuration {family}"
            changes = merged({"seed": seed} | file.common, own)
            configurations += _expand(family, changes, align, source)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    names = Counter(each.name for each in configurations)
    if repeated := [each for each, count in names.items() if count > 1]:
        raise InputError(f"{name} has two configurations called {repeated[0]}.")
    if unknown := [each for each in only if each not in (*names, *file.configurations)]:
        raise InputError(f"{name} has no configuration {unknown[0]}. It has: {'; '.join(names)}.")
    chosen = [each for each in configurations if not only or {each.name, each.family} & set(only)]
    return Study(file.title or ("" if isinstance(source, Mapping) else Path(name).stem), chosen)


def _values(source: Location | Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(source, Mapping):
        return source
    if source in STUDIES:
        return _packaged(f"ready/{source}.toml")
    if not Path(source).is_file():
        raise InputError(f"There is no study {source}. Give a TOML file, or: {', '.join(STUDIES)}.")
    return read_toml(source)


def _packaged(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text("utf-8"))


def _expand(
    family: str, values: dict[str, Any], align: str, source: Config
) -> Iterator[Configuration]:
    """A configuration for each combination of the swept values."""
    sweep = dict(_flattened(values.pop("sweep", {})))
    if not all(name and isinstance(some, list | tuple) and some for name, some in sweep.items()):
        raise InputError("A sweep gives settings a list of values: sweep.forest.n_trees = [1, 3].")
    if (count := prod(map(len, sweep.values()))) > MAX_SWEEP:
        raise InputError(f"Its sweep has {count:,} combinations, and the limit is {MAX_SWEEP:,}.")
    for combination in product(*sweep.values()):
        chosen = dict(zip(sweep, combination, strict=True))
        changes = reduce(merged, (_nested(*item) for item in chosen.items()), values)
        swept = {name: _label(value) for name, value in chosen.items()}
        yield Configuration(family, swept, *_method_and_settings(located(changes, source), align))


def _method_and_settings(values: dict[str, Any], align: str) -> tuple[StudyKeys, Settings]:
    if "align" in values:
        raise InputError("All configurations are aligned alike. Use --align (align= in Python).")
    validated(_Known, {name: None for name in values if name not in _Known.model_fields})
    method = validated(StudyKeys, {k: v for k, v in values.items() if k in StudyKeys.model_fields})
    changes = {k: v for k, v in values.items() if k not in StudyKeys.model_fields}
    if method.baseline and changes.get("preset", "paper") == "paper":
        changes = merged(
            {"preset": "paper", **_packaged("baselines.toml")[method.baseline]}, changes
        )
    if method.baseline in RIVALS:
        if method.distance == "chi-square" or changes.keys() & {"descriptors", "network", "groups"}:
            raise InputError(
                f"{method.baseline} is a whole matcher. It takes no descriptors, network, groups "
                "or chi-square distance."
            )
        method = method.model_copy(update={"distance": method.distance or "cosine"})
        changes["descriptors"] = RIVALS[str(method.baseline)](make_settings(None, changes))
    elif method.baseline and "descriptors" not in changes:
        choices = make_settings(changes.get("preset")).descriptors
        tables = (choice.model_dump(exclude_defaults=True) for choice in choices)
        swap = {"name": method.baseline}
        changes["descriptors"] = [t | swap if t["name"] == "cite" else t for t in tables]
    settings = make_settings(None, changes, align=align)
    histograms = settings.descriptor
    mirrors = [histograms.mirror if c.mirror is None else c.mirror for _, c in settings.choices]
    if method.distance == "chi-square" and (histograms.code_axes or any(mirrors)):
        raise InputError(
            "chi-square needs descriptor.code_axes = 0 and descriptor.mirror = false, as in the "
            "paper preset."
        )
    return method, settings


def _flattened(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _flattened(inner, (*path, name))
    else:
        yield ".".join(path), value


def _nested(name: str, value: Any) -> dict[str, Any]:
    first, _, rest = name.partition(".")
    return {first: _nested(rest, value) if rest else value}


def _label(value: Any) -> str:
    if callable(value) or isinstance(value, Descriptor):
        return repr(as_descriptor(value))
    return value if isinstance(value, str) else json.dumps(value, default=_object_label)


def _object_label(value: Any) -> str:
    return _label(value) if callable(value) or isinstance(value, Descriptor) else str(value)
