"""A digest of a user's code and of all that it uses, so that no stale result is reused.

Pickles will not do: they name an importable function without its code, and hold the line numbers
and temporary file names of one from a notebook.
"""

import dis
import hashlib
import importlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def fingerprint(value: Any, home: str) -> str:
    """Installed libraries count by their version, except the package of the module `home`."""
    digest, seen, pending = hashlib.sha256(), dict[int, tuple[int, Any]](), [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str | bytes | int | float | complex | None):
            digest.update(repr(item).encode() + b"\0")
        elif isinstance(item, np.ndarray) and not item.dtype.hasobject:
            digest.update(f"{item.dtype}{item.shape}".encode() + item.tobytes())
        elif id(item) in seen and not isinstance(item, tuple):  # Equal tuples may be one object.
            digest.update(f"@{seen[id(item)][0]}".encode())
        else:
            if not isinstance(item, tuple):
                seen[id(item)] = len(seen), item  # Holding the item keeps its id from being reused.
            parts = _parts(item, home.partition(".")[0])
            pending += [*parts, len(parts), type(item).__name__]
    return digest.hexdigest()[:24]


def _parts(item: Any, home: str) -> list[Any]:
    """What decides how the item behaves."""
    if type(item) in (list, tuple):
        return list(item)
    if type(item) is dict:
        return list(item.items())
    if isinstance(item, set | frozenset):
        return sorted(item, key=repr)
    if isinstance(item, CodeType):
        return [item.co_code, item.co_exceptiontable, item.co_consts, item.co_names]
    if isinstance(item, property):
        return [item.fget, item.fset]
    if isinstance(item, FunctionType):
        return _function_parts(item, home)
    if isinstance(item, type | ModuleType):
        module = item.__name__ if isinstance(item, ModuleType) else item.__module__
        if _is_library(module, home):
            return [item.__name__, _version(module)]
        members = vars(item).items()
        own = [(k, v) for k, v in members if not k.startswith("__") or isinstance(v, FunctionType)]
        return [*own, getattr(item, "__bases__", ())]
    if hasattr(item, "__wrapped__"):  # a static method, or a cached or compiled function
        return [item.__wrapped__]
    if isinstance(item, Mapping) and not hasattr(item, "__dict__"):
        return list(item.items())
    try:
        reduced = item.__reduce_ex__(4)
    except Exception:  # A lock or an open file, say, which may raise anything and has no value.
        return [type(item)]
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _function_parts(function: FunctionType, home: str) -> list[Any]:
    space = function.__globals__
    if _is_library(module := space.get("__name__", "__main__"), home):
        return [function.__qualname__, _version(module), getattr(function, "__wrapped__", None)]
    parts: list[Any] = [function.__code__, function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is still empty.
            parts.append(cell.cell_contents)
    steps = list(_instructions(function.__code__))
    for i, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            parts.append(space.get(step.argval))
        elif step.opname == "IMPORT_NAME":  # Two steps earlier comes the import's number of dots.
            with suppress(ImportError):
                name = "." * steps[i - 2].argval + step.argval
                parts.append(importlib.import_module(name, space.get("__package__")))
    return parts


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_library(module: str, home: str) -> bool:
    package = module.partition(".")[0]
    if package == "citp_dask" or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    installed = "-packages" in file or file.startswith(sysconfig.get_path("purelib"))
    return installed and package not in (home, "__main__")


def _version(module: str) -> str:
    package = sys.modules.get(module.partition(".")[0])
    return f"{module} {vars(package).get('__version__') if package else None}"
