"""Read a report that may come from a stranger's pull request."""

import dataclasses
import functools
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from pytest_lats.errors import LatsError
from pytest_lats.github.patch import FileChange, parse
from pytest_lats.result import Result, TaskResult, Verdict

MAX_REPORT = 64 * 2**20
MAX_TASKS = 5000
_UNUSED = ("nodes", "suspects", "details", "alternatives", "suggested_tests")
_hints = functools.cache(get_type_hints)
_REMEDY = "pass the file that pytest --lats-report wrote"


@dataclass(frozen=True)
class Proposal:
    result: Result
    changes: tuple[FileChange, ...]  # empty where there is no fix to offer

    @property
    def fixed(self) -> list[TaskResult]:
        return [task for task in self.result.tasks if task.verdict.applies]

    @property
    def unfixed(self) -> list[TaskResult]:
        return [task for task in self.result.tasks if not task.verdict.applies]

    @property
    def prefix(self) -> str:
        return self.result.git.prefix if self.result.git else ""

    @property
    def patch(self) -> str:
        """The fix, with paths from the repository's root."""
        return "".join(change.diff for change in self.changes)


def read(path: Path) -> Proposal:
    """Check the report at ``path``. No file that the report names is opened."""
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
    result: Result = _checked(Result, raw, "report")
    if result.git and not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", result.git.head):
        raise _wrong("report.git.head", "a commit's full hash")
    proposal = Proposal(result, ())
    if proposal.prefix and not proposal.prefix.endswith("/"):
        raise _wrong("report.git.prefix", "empty, or a folder that ends with /")
    return Proposal(result, parse(result.diff, proposal.prefix)) if proposal.fixed else proposal


def _checked(kind: Any, raw: object, place: str) -> Any:
    """Build ``kind``, a type from result.py, from JSON data. Unknown fields are passed over."""
    if isinstance(kind, UnionType):
        return None if raw is None else _checked(get_args(kind)[0], raw, place)
    if get_origin(kind) is tuple:
        if not isinstance(raw, list):
            raise _wrong(place, "a list")
        item = get_args(kind)[0]
        return tuple(_checked(item, each, f"{place}[{i}]") for i, each in enumerate(raw))
    if kind is Verdict:
        if raw not in list(Verdict):
            raise _wrong(place, f"one of {', '.join(Verdict)}")
        return Verdict(str(raw))
    if kind is str or kind is bool:
        if not isinstance(raw, kind):
            raise _wrong(place, "text" if kind is str else "true or false")
        return raw
    if kind is int or kind is float:
        if not isinstance(raw, int | float) or not 0 <= raw < sys.maxsize:
            raise _wrong(place, "a number from 0 up")
        return kind(raw)
    return _record(kind, raw, place)


def _record(kind: type, raw: object, place: str) -> object:
    if not isinstance(raw, dict):
        raise _wrong(place, "an object")
    values = {}
    for field in dataclasses.fields(kind):
        name = field.name
        required = field.default is dataclasses.MISSING
        if name not in _UNUSED and (required or raw.get(name) is not None):
            values[name] = _checked(_hints(kind)[name], raw.get(name), f"{place}.{name}")
    return kind(**values)


def _wrong(place: str, wanted: str) -> LatsError:
    return LatsError(f"{place} must be {wanted}: {_REMEDY}.")
