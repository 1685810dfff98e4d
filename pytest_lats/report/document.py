"""A result made fit to leave the process: no secrets in it, and as JSON."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from enum import Enum
from functools import cache
from typing import Any

from pytest_lats.redact import redact
from pytest_lats.result import Result, TaskResult

_WITHHELD = (
    "A diff is left out of this report because it would show a secret; "
    "the patch file has the change in full."
)


def to_json(result: Result) -> str:
    """The report. It is ASCII, so it keeps the bytes of a diff in any encoding."""
    return json.dumps(asdict(redacted(result)), indent=2) + "\n"


def redacted(result: Result) -> Result:
    """``result`` with its secrets masked.

    A diff that someone may apply is kept exactly or left out: masked, it would be a change that
    nobody verified.
    """
    kept = replace(result, diff=_exact(result.diff), tasks=tuple(map(_exact_diffs, result.tasks)))
    if kept != result:
        kept = replace(kept, notes=(*kept.notes, _WITHHELD))
    # The nodes of a tree repeat the same test names and checks.
    masked: Result = with_texts(kept, cache(redact))
    return masked


def _exact(diff: str) -> str:
    return diff if redact(diff) == diff else ""


def _exact_diffs(task: TaskResult) -> TaskResult:
    alternatives = tuple(filter(_exact, task.alternatives))
    question = task.question and replace(task.question, other_diff=_exact(task.question.other_diff))
    return replace(task, diff=_exact(task.diff), alternatives=alternatives, question=question)


def with_texts(value: Any, mask: Callable[[str], str]) -> Any:
    """A result, or any part of one, with ``mask`` applied to each text in it."""
    if isinstance(value, Enum):
        return value
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, tuple | list):
        return tuple(with_texts(item, mask) for item in value)
    if isinstance(value, Mapping):
        return {with_texts(key, mask): with_texts(item, mask) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        # Programs follow these to a file or a commit, and a folder may share a password's name.
        names = (field.name for field in fields(value) if field.name not in ("patch", "git"))
        return replace(value, **{name: with_texts(getattr(value, name), mask) for name in names})
    return value
