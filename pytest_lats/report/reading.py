"""Read a report back, checking each field against the classes of result.py."""

import dataclasses
import functools
import json
import sys
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from pytest_lats.errors import LatsError
from pytest_lats.result import Result

# A fork's tests can write the report. These bound the bot's memory and time, far above real runs.
MAX_REPORT = 64 * 2**20
MAX_TASKS = 5000
_hints = functools.cache(get_type_hints)
_REMEDY = "pass the file that pytest --lats-report wrote"


def read_report(path: Path) -> Result:
    """The report at ``path``, or a LatsError. No file that the report names is opened."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_REPORT + 1)
    except OSError as error:
        raise LatsError(f"Cannot read {path} ({error.strerror}): {_REMEDY}.") from None
    if len(data) > MAX_REPORT:
        raise LatsError(f"{path} is over {MAX_REPORT >> 20} MiB: search fewer tests in one run.")
    try:
        raw = json.loads(data)
    except (ValueError, RecursionError):
        raise LatsError(f"{path} is not JSON: {_REMEDY}.") from None
    if not isinstance(raw, dict) or not isinstance(raw.get("tasks"), list):
        raise LatsError(f"{path} has no list of tasks: {_REMEDY}.")
    if raw.get("version") != 1:
        raise LatsError(f"{path} is not a version 1 report: use one pytest-lats in both jobs.")
    if len(raw["tasks"]) > MAX_TASKS:
        raise LatsError(f"{path} has over {MAX_TASKS} tasks: search fewer tests in one run.")
    result: Result = build(Result, raw, "report")
    return result


def build(kind: Any, raw: object, place: str) -> Any:
    """Build ``kind``, a dataclass or a field's type, from JSON data. Unknown fields are ignored."""
    if isinstance(kind, UnionType):
        return None if raw is None else build(get_args(kind)[0], raw, place)
    if get_origin(kind) is tuple:
        if not isinstance(raw, list | tuple):
            raise wrong_field(place, "a list")
        item = get_args(kind)[0]
        return tuple(build(item, each, f"{place}[{i}]") for i, each in enumerate(raw))
    if get_origin(kind) is Mapping:
        if not isinstance(raw, dict):
            raise wrong_field(place, "an object")
        return raw
    if issubclass(kind, Enum):
        values = [member.value for member in kind]
        if raw not in values:
            raise wrong_field(place, f"one of {', '.join(values)}")
        return kind(raw)
    if kind is str or kind is bool:
        if not isinstance(raw, kind):
            raise wrong_field(place, "text" if kind is str else "true or false")
        return raw
    if kind is int or kind is float:
        if not isinstance(raw, int | float) or not abs(raw) < sys.maxsize:
            raise wrong_field(place, "a number")
        return kind(raw)
    return _record(kind, raw, place)


def _record(kind: type, raw: object, place: str) -> object:
    if not isinstance(raw, dict):
        raise wrong_field(place, "an object")
    values = {}
    for field in dataclasses.fields(kind):
        name = field.name
        required = field.default is field.default_factory is dataclasses.MISSING
        if required or raw.get(name) is not None:
            values[name] = build(_hints(kind)[name], raw.get(name), f"{place}.{name}")
    return kind(**values)


def wrong_field(place: str, wanted: str) -> LatsError:
    return LatsError(f"{place} must be {wanted}: {_REMEDY}.")
