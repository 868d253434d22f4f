"""Presets, and users' changes to them. A preset is a TOML file like a user's own."""

import os
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from citp_dask.config import MAIN, Settings, renamed, validated
from citp_dask.descriptors.kinds import KINDS, NAMES
from citp_dask.descriptors.network_file import read_network
from citp_dask.descriptors.own import Function, as_descriptor, code_of
from citp_dask.descriptors.protocol import name_of
from citp_dask.errors import InputError
from citp_dask.storage.paths import join, parent, resolve
from citp_dask.storage.stores import Location

PRESETS = ("default", "paper", "fast")
# A network has a subspace of its own. Its features already pass over much of what differs between a
# photo and a sketch, so they need less whitening than the trees'.
NETWORK_GROUP = {
    "weight": 1.5,
    "centre_sides": True,
    "n_components": 384,
    "whitening": 0.2,
    "ridge": 5,
    "lda": False,
    "agreement": 0.15,
}
Config = Location | Mapping[str, Any] | None


def read_toml(path: Location) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 TOML: {error}") from error


def make_settings(preset: str | None = None, config: Config = None, **given: Any) -> Settings:
    """The preset, changed by `config` and then by whatever in `given` is not None."""
    changes = (
        dict(config or {}) if config is None or isinstance(config, Mapping) else read_toml(config)
    )
    changes = located(changes, config)
    name = preset or changes.get("preset", "default")
    values = _preset(name)
    shared = changes.pop("every_pattern", {})
    inherited = values.pop("every_pattern", {})
    changes = renamed(changes) | {k: v for k, v in given.items() if v is not None}
    values = merged(values, changes)
    try:  # a pattern's own word beats the preset's on all of them, but not the user's
        values["patterns"] = [{**inherited, **own, **shared} for own in values["patterns"]]
    except TypeError:
        raise InputError("patterns is a list of tables, and every_pattern is one table.") from None
    network, groups = values.pop("network", None), values.pop("groups", {})
    settings = validated(Settings, _with_choices(values) | {"preset": name})
    if not isinstance(groups, Mapping) or not all(isinstance(g, Mapping) for g in groups.values()):
        raise InputError("groups has a table for each group, such as [groups.texture].")
    if MAIN in groups:
        raise InputError(f"The settings of the group {MAIN} are descriptors and classifier.")
    if "network" in groups and ("descriptors" in groups["network"]) == (network is not None):
        raise InputError(
            "[groups.network] has the settings of a face network. It takes no descriptors, and "
            "needs --network (network= in Python)."
        )
    if network is not None:
        groups = merged({"network": NETWORK_GROUP | {"descriptors": _network(network)}}, groups)
    subspace = dict(settings.classifier.subspace)
    groups = {name: subspace | _with_choices(group) for name, group in groups.items()}
    return _check_names(validated(Settings, dict(settings) | {"groups": groups}))


def located(changes: dict[str, Any], source: Config) -> dict[str, Any]:
    """A network's path in a file is relative to that file."""
    if isinstance(source, str | os.PathLike) and "." in str(changes.get("network")):
        return changes | {"network": join(parent(resolve(source)), str(changes["network"]))}
    return changes


def _with_choices(values: Mapping[str, Any]) -> dict[str, Any]:
    """With `descriptors` as a list of tables. A user may give a single one, or bare names."""
    if "descriptors" not in values:
        return dict(values)
    listed = _listed(values["descriptors"])
    tables = [each if isinstance(each, Mapping) else {"name": each} for each in listed]
    return {**values, "descriptors": list(map(_choice, tables))}


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _network(source: Any) -> dict[str, Any]:
    if not isinstance(source, str | os.PathLike):
        raise InputError("network is the path of a TOML or ONNX file, or sface.")
    return {"name": read_network(source)}


def _choice(table: Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(name := table.get("name"), str | int | float | list | None):
        if name == "network":
            raise InputError("A network is named by its file: use --network (network= in Python).")
        if name not in list(KINDS):
            raise InputError(f"There is no descriptor {name!r}. Choose from {', '.join(KINDS)}.")
        return {**table, "own": None, "code": ""}
    own = as_descriptor(name)
    if table.get("mirror") is not None:
        raise InputError(f"mirror is not for a descriptor of your own, such as {name_of(own)}.")
    return {**table, "name": NAMES.get(type(own), name_of(own)), "own": own, "code": code_of(own)}


def _check_names(settings: Settings) -> Settings:
    """A loaded model finds each of a user's classes and functions by its name."""
    sources: dict[str, Any] = {}
    for choice in (choice for _, choice in settings.choices if choice.code):
        source = choice.own.function if isinstance(choice.own, Function) else type(choice.own)
        if sources.setdefault(choice.name, source) is not source:
            raise InputError(f"Two descriptors are called {choice.name}. Give each its own name.")
    return settings


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge key by key; any other value replaces the old one."""
    result = dict(base)
    for name, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        result[name] = merged(base[name], value) if both else value
    return result


def _preset(name: str) -> dict[str, Any]:
    if name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    values = tomllib.loads(
        files(__package__).joinpath("presets", f"{name}.toml").read_text("utf-8")
    )
    return merged(_preset(values["preset"]), values) if "preset" in values else values
